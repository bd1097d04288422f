# Every call is allowed and recorded. For rules, see docs/policy.md.
default: allow
rules: []

# Every call is allowed and recorded. For rules, see docs/operating/policy.md.
default: allow
rules: []

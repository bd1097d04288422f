# What agents may do. The first rule that matches decides, and edits take effect at once.
# To see what it would have done last week: tooltrail policy check THIS-FILE --replay --since 7d
default: allow
rules:
  # To let something through that the last rule stops, name its finding here.
  # - name: our-databases-are-throwaway
  #   finding: [drop-table, storage-wipe]
  #   effect: allow

  # To keep agents from reading .env, SSH keys and the like:
  # - name: no-credentials
  #   finding: credentials-read
  #   effect: deny

  # Force-pushes, discarded work, dropped databases, deleted infrastructure, secrets on
  # their way out, and changes to hooks, keys or tooltrail. A client that cannot ask refuses.
  - name: serious
    finding: high
    effect: ask

# Each token is a key of the server's Secret, and its user is named in the records.
tokens:
  - {user: client, token: "{file:/run/secrets/tooltrail/client}"}

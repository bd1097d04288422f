package policy

import _ "embed"

// Starter is a policy file that asks before what is serious, and allows all else.
//
//go:embed starter.yaml
var Starter string

package names

// The kinds of secrets, besides the providers named in shapes.
const (
	KindPassword      = "password"
	KindSecret        = "secret"
	KindToken         = "token"
	KindAPIKey        = "api-key"
	KindPrivateKey    = "private-key"
	KindKey           = "key"
	KindAuthorization = "authorization"
	KindCookie        = "cookie"
	KindJWT           = "jwt"
	KindKnown         = "known"
	KindCustom        = "custom"
)

package redact

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	"github.com/tooltrail/tooltrail/telemetry/redact/internal/judge"
)

// files are model-written. views_test.go also shows each of them in every way it knows.
var files = append([]string{
	// A name and its value on different lines
	"env:\n- name: MODE\n  value: fast\n- name: DB_PASSWORD\n  value: «Tr0ub4dor-x9Qz»\n- name: PORT\n  value: '80'\n",
	"env:\n  - value: \"«letmein»\"\n    name: DB_PASSWORD\n  - name: API_KEY\n    # rotated in May\n    type: text\n    value: «abcdef»\n  - value: on-call\n    name: TEAM\n",
	"[\n  {\n    \"name\": \"DB_PASSWORD\",\n    \"value\": \"«Tr0ub4dor-x9Qz»\"\n  },\n  {\n    \"value\": \"«abcdef»\",\n    \"key\": \"X-Api-Key\"\n  }\n]\n",
	"db:\n  password: |\n    «line one\n\n    line two»\n  port: 5432\n",
	"password: >- # folded\n  «Tr0ub4dor-x9Qz»\nport: 5432\n",
	"{\n  \"d\": \"«RANDOM»\",\n  \"kty\": \"EC\",\n  \"x\": \"LINE1\"\n}\n",
	"<dict>\n\t<key>Password</key>\n\t<string>«letmein»</string>\n</dict>\n",
	"args:\n  - --password\n  - «letmein»\n",
	"mysql -h db \\\n  -p«letmein» app\n",
	"client_secret: «abcdefgh»\n", "password = «letmein»\n", "bob:«letmein»@tcp(db:3306)/app\n",
	"db.example:5432:shop:bob:«letmein»\n*:*:*:postgres:«p@ss!w0rd»\n",

	"\uFEFFdb.example:5432:shop:bob:«letmein»\n",

	// A name that counts only within another, or a place among arguments
	"{\n  \"Jwt\": {\n    \"Issuer\": \"shop-2024\",\n    \"Key\": \"«this is my long key for the shop»\"\n  },\n  \"Sort\": {\"Key\": \"name\"}\n}\n",
	"{\"JwtSettings\": {\"key\": \"«letmein»\"}, \"Encryption\": {\"Key\": \"«hunter22»\", \"Mode\": \"gcm256\"}}\n",
	"<Jwt>\n  <Issuer>shop-2024</Issuer>\n  <Key>«hunter22»</Key>\n</Jwt>\n<Sort><Key>name</Key></Sort>\n" +
		"<Encryption><Key>«hunter22»</Key></Encryption><Jwt><Issuer>shop</Issuer></Jwt><Key>name</Key>\n" +
		"[Jwt]\nIssuer = shop-2024\nKey = «Tr0ub4dor-x9Qz»\n\n[Sort]\nKey = name\n\n" +
		"jwt:\n  issuer: shop-2024\n  key: «hunter22»\nsort:\n  key: name\n",
	"primary_key: «RANDOM»\nkey_derivation_salt: «RANDOM»\nsalt: a pinch\nPASSWORD_PEPPER=«hunter22»\n",
	"url=jdbc:oracle:thin:scott/«Tr0ub4dor-x9Qz»@db:1521:orcl\nother=jdbc:oracle:thin:@//db:1521/orcl\n",
	"$db = new PDO('mysql:host=db;dbname=shop', 'app', '«letmein»', [PDO::ATTR_ERRMODE => 1]);\n$db = new PDO($dsn, $user, $password, ['a']);\n",
	"c = DriverManager.getConnection(url(\"a\", \"b\"), \"app\", \"«hunter22»\");\nsmtp.login(user, '«letmein»')\n",
	"mvn sonar:sonar -Dsonar.login=«HEX» -Dsonar.projectKey=shop\n",
	"user app on >«letmein» >«hunter22» ~* +@all\nuser default off nopass\nlog the user in on >/dev/null\n",
	"redis-cli ACL SETUSER app on '>«hunter22»' +get\n",

	// Keys
	"«BEGIN!\nLINE1\nLINE2\nLINE3\nEND!»\n", "«LINE1\nLINE2\nLINE3\nEND!»\n", "«BEGIN!\nLINE1\nLINE2»\n",
	"«BEGIN!\n//LINE1\n+LINE2\nLINE3\nEND!»\n", "    «LINE2\n    LINE3\n    END!»\nport: 1\n",
	"Private-Lines: 2\n«LINE1\nLINE3»\nPrivate-MAC: 0a\n",

	// Kubernetes
	"apiVersion: v1\nkind: Secret\nmetadata:\n  name: db\n  namespace: kind-dev\ndata: # base64\n  url: «YTpi»\n\n  # the other\n  dsn: «Yjpj» # old\ntype: Opaque\n",
	"apiVersion: v1\nitems:\n- apiVersion: v1\n  data:\n    kind: «YTpi»\n  kind: Secret\n- apiVersion: v1\n  data:\n    mode: fast\n  kind: ConfigMap\n",
	"kind: \"Secret\"\nmetadata:\n  ownerReferences:\n  - apiVersion: v1\n    kind: Job\nstringData:\n  conf: |\n    «a: b\n    c: d»\n  b: «c»\n---\nkind: ConfigMap\ndata:\n  a: b\n",
	"apiVersion: v1\nkind: ConfigMap\ndata:\n  a: b\napiVersion: v1\nkind: Secret\nstringData: {a: «b», c: \"«d»\"}\napiVersion: v1\ndata:\n  e: f\nkind: ConfigMap\n",
	"{\n  \"kind\": \"Secret\",\n  \"metadata\": {\"namespace\": \"kind-dev\", \"ownerReferences\": [{\"kind\": \"Job\"}]},\n  \"data\": {\n    \"a\": \"«YQ==»\"\n  }\n}\n",
	"{\"kind\": \"SecretList\",\n \"items\": [{\"metadata\": {\"name\": \"a\"}, \"data\": {\"a\": \"«YQ==»\"}}, {\"data\": {\"b\": \"«Yg==»\"}}]}\n",

	// Tables
	"\uFEFFAccess key ID,Secret access key\r\nx,«RANDOM»\r\n",
	"\uFEFFpassword,user\n«letmein»,bob\n",
	"\"user\",\"password\"\n\"bob\",\"«Tr0ub4dor-x9Qz»\"\n\"ann\",\"«a,b;c9x»\"\n",
	"sep=;\nuser;password;note\nbob;«Tr0ub4dor-x9Qz»;\"two\nlines\"\n;;\n\nann;«letmein»\n",
	"Accounts in May,,\n,Größe (cm),password,\n0,170,«hunter22»,\n",
	"role | password\nadmin | «hunter22»\nadmin | «hunter33»\n",
	"user, password\nbob, «hunter22»\n",
	"id\tapi_key\n1\t«RANDOM»\n",
	" id | password\n----+---------\n  1 | «hunter22»\n",

	"INSERT INTO users (name, password)\nVALUES\n  ('bob', '«letmein»');\n",

	// YAML below a secret's name
	"api_keys:\n  - «Tr0ub4dor-x9Qz»\n  - \"«RANDOM»\" # ci\nhosts:\n  - db1.example\n",
	"api_keys:\n- key: «Tr0ub4dor-x9Qz»\n  name: deploy-2024\n- name: ci-2\n  key: «HEX»\nnext: abc123\n",
	"secrets:\n  stripe: «Tr0ub4dor-x9Qz»\n  mail:\n    smtp: '«hunter22»'\n    host: mx1.example\n  enabled: true\nbuild: abc123\n",
	"passwords:\n  - «letmein»\n",
	"password: &pw «Tr0ub4dor-x9Qz»\nagain:\n  password: *pw\n  secret: !!str «123456x»\n  api_key: &k \"«abcdef»\"\n",
	"api_keys: [\"«Tr0ub4dor-x9Qz»\", '«hunter22»']\n",

	// Source code
	"const apiKey =\n  \"«Tr0ub4dor-x9Qz»\";\nconst name = \"abc123\";\n",
	"API_KEY = (\n    \"«Tr0ub4dor-x9Qz»\"\n    \"«and more»\"\n)\nNAME = \"abc123\"\n",
	"String password = \"«hunter22»\"\n    + \"«tail»\";\n",
	"SECRET_KEY = \\\n    '«Tr0ub4dor-x9Qz»'\n",
	"jwtSecret = []byte(\"«Tr0ub4dor-x9Qz»\")\nvar password = SecretStr(\"«hunter22»\")\nSECRET_KEY = b'«hunter22»'\nsecret = Buffer.from('«HEX»', 'hex')\n",
	"secret_key: <%= ENV.fetch('X') { '«Tr0ub4dor-x9Qz»' } %>\npassword: <%= ENV['Y'] || \"«hunter22»\" %>\n",
	"api_key = os.getenv(\n    \"X\",\n    \"«hunter22»\",\n)\npassword = config.get(\"db\") or \"«hunter33»\"\n",
	"const secret = process.env.S\n  ?? \"«hunter22»\";\nlet api_key = config.api\n    .unwrap_or(\"«hunter33»\");\n",
	"const secrets = {\n  stripe: \"«Tr0ub4dor-x9Qz»\",\n  host: \"db1.example\",\n};\n",

	// Terraform
	"variable \"db_password\" {\n  type        = string\n  description = \"Number 1\"\n  default     = \"«letmein»\"\n}\nvariable \"zone\" {\n  default = \"eu-1\"\n}\n",
	"variable \"dsn\" {\n  default   = \"«letmein»\"\n  sensitive = true\n}\noutput \"a\" {\n  value     = var.dsn\n  sensitive = true\n}\n",
	"{\n  \"dsn\": {\n    \"value\": \"«a}b»\",\n    \"type\": \"string\",\n    \"sensitive\": true\n  },\n  \"zone\": {\"sensitive\": false, \"value\": \"eu-1\"},\n" +
		"  \"all\": {\"sensitive\": true, \"type\": [\"map\", \"string\"], \"value\": {\"a\": \"«b»\", \"c\": [\"«d»\"]}}\n}\n",
	"{\"mode\": \"managed\",\n \"type\": \"random_password\",\n \"instances\": [{\"attributes\": {\"length\": 16,\n \"result\": \"«{x]Tr0ub4dor»\"}}]},\n" +
		"{\"mode\": \"managed\", \"type\": \"random_integer\", \"result\": \"12\"}\n",
	"resource \"random_password\" \"db\" {\n    length = 16\n    result = \"«Tr0ub4dor-x9Qz»\"\n}\n",

	// A password that starts like a port
	"postgres://svc:«2024#Lm29Rtzq»@db.example/app\nmysql://svc:«99/Lm29Rtzq»@db:3306/app\nhttps://svc:«1?Lm29Rtzq»@git.example/a\nredis://:«#Lm29Rtzq»@cache\n",
}, projectFiles...)

func TestFiles(t *testing.T) {
	m := newMasker(t, Config{})
	for _, marked := range files {
		checkText(t, m, marked)
	}
}

func TestEvidenceInFiles(t *testing.T) {
	m := newMasker(t, Config{})
	for _, text := range []string{
		`{"token":"USDC","amount":500}`, `{"fromToken":"stETH","toToken":"USDC.e","token":"0xHEX"}`, "swap --token WETH",
		"gcloud secrets versions access latest --secret=prod-db-password",
		"gcloud secrets versions access 3 \\\n  --secret prod-db-password", `["gcloud","secrets","versions","list","--secret","db2"]`,
		"gcloud run deploy --set-secrets=DB_PASSWORD=prod-db2:latest", "docker service create --secret db_password web",
		`{"secret":"projects/p1/secrets/db/versions/2"}`,
		`{"scripts":{"a":"echo ${A}","reset-password":"prisma db seed","secret":"make"}}`,
		`"reset-password": "node scripts/reset.js"`, `"rotate-secret": "./bin/rotate.sh"`, `"db:password": "wrangler secret put --env prod"`,
		"secrets:\n  - db_password_v2\n  - source: tls-cert-2024\n  - name: default-token-x7k2p\n",
		"secrets:\n  db:\n    file: ./db1.txt\n    external: true\n",
		"password:\n  type: string\n  minLength: 8\n  secretKeyRef:\n    key: pw12345\n",
		`password = os.getenv("DB_PASSWORD2")`, `password = getpass("Password: ")`, `token = data["token_v2"]`, "if not password:\n    raise Error2\n",
		"user,password\nbob,\n\nDone, all2day\n",
		"http://localhost:3000/@vite/client http://api:8080/?to=bob2@example.com docker://registry:5000/app2@sha256:HEX",
		"postgres://db:5432/app?user=bob@example.com http://npm:4873/left-pad@1.3.0",
	} {
		checkText(t, m, text)
	}
	checkText(t, m, "gcloud auth list; tool --secret «prod-db-password»")
	checkText(t, m, `{"scripts":{"reset-password":"psql postgres://a:«letmein»@db"},"password":"«node is 4 me»","access_token":"«USDC»"}`)
}

func TestSecretsWithinSecrets(t *testing.T) {
	const password = "Tr0ub4dor-x9Qz"
	m := newMasker(t, Config{})
	inBase64 := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	for _, text := range []string{
		`{"SecretString":"{\"username\":\"app\",\"password\":\"` + password + `\"}"}`,
		`{"SecretString":"{\"stripe\":\"` + password + `\"}"}`,
		"BASIC_AUTH=ann:" + password,
		"Authorization: Basic " + inBase64("ann:"+password),
		"kind: Secret\nstringData:\n  url: postgres://app:" + password + "@db/app\n",
		"kind: Secret\nstringData:\n  env: |\n    A=b\n    DB_PASSWORD=" + password + "\n",
		"kind: Secret\ndata:\n  a: " + inBase64(password+"\n") + "\n",
		"kind: Secret\ndata:\n  url: " + inBase64("postgres://app:"+password+"@db/app") + "\n",
	} {
		for _, shown := range []string{text, eachLine("%6d\t%s")(text)} {
			var found Findings
			masked := string(m.JSON([]byte(encoders["Go"](shown)), &found))
			isListed := slices.ContainsFunc(found, func(f Finding) bool { return f.Fingerprint == m.Fingerprint(password) })
			if !isListed || strings.Count(masked, judge.MarkerPrefix) != 1 || len(found) > 3 {
				t.Errorf("%q became %s, with %v", shown, masked, found)
			}
		}
	}
}

func TestSecretsWithinSecretsBeyondTheList(t *testing.T) {
	const password = "Tr0ub4dor-x9Qz"
	m := newMasker(t, Config{})
	for _, before := range []int{MaxListed - 1, MaxListed, maxFindings + 1} {
		for _, text := range []string{`{"SecretString":"{\"password\":\"` + password + `\"}"}`, "BASIC_AUTH=ann:" + password} {
			var found Findings
			masked := m.Text(secretLines(before)+text, &found)
			if got := strings.Count(masked, m.Fingerprint(password)); got != 1 {
				t.Errorf("after %d secrets, %q has its password's fingerprint %d times", before, text, got)
			}
		}
	}
}

func TestWideTable(t *testing.T) {
	const columns = 800
	titles, cells := strings.Repeat("Custom_Field__c,", columns), strings.Repeat("1,", columns)
	if got := newMasker(t, Config{}).Text(titles+"password,"+titles+"\n"+cells+"hunter22,"+cells+"\n", nil); strings.Contains(got, "hunter22") {
		t.Error("the password is in clear")
	}
}

func TestQuoteInCell(t *testing.T) {
	m := newMasker(t, Config{})
	if got, want := m.Text("user,password\nbob,\"ab\"\"cd12\"\n", nil), m.Fingerprint(`ab"cd12`); !strings.HasSuffix(got, want+"]\"\n") {
		t.Errorf("got %q, want the fingerprint %s", got, want)
	}
}

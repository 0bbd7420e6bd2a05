use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// In each of these, the text between `«` and `»` is the secret, and `§` stands for generated characters.
const SECRETS: &[&str] = &[
    // Vendors' prefixes
    "gh = '«ghp_§»'",
    "use «sk-ant-§».",
    "-«sk-§»\n+«hf_§»",
    "\"line\\n«glpat-§»\"",
    "next=%3D«dop_v1_§»&a=b",
    "«SG.§.§» and «shpat_§» and «lin_api_§» and «gsk_§»",
    "id «AKIAA1A1A1A1A1A1A1A1»",
    "«eyJ§.§.§»",
    // URLs and headers
    "https://«ci:§»@example.com/a.git",
    "mongodb://«app:pa/ss9»@db/x",
    "postgres://«app:p@ss»@db/x",
    "get(\"https://example.com/?token=«§»\")",
    "get('https://example.com/?a=1&api_key=«abc123xyz»&b=2')",
    "https://example.com/file?sig=«§%3D»",
    "https://hooks.slack.com/services/«T01/B02/§»",
    "Authorization: Bearer «§»",
    "{\"Authorization\": \"Basic «dXNlcjpwYXNz»\"}",
    "curl -H 'X-Api-Key: «§»' host",
    "curl -u me:«hunter2» host",
    "\"Server=db;Password=«Tr0ub4dor»;Pooling=true\"",
    // Unquoted values
    "export API_KEY=«§»\nnext",
    "DB_PASS=«p@ss!w#rd&;x»",
    "PGPASSWORD=«swordfish» psql",
    "password: «hunter2»\nuser: me",
    "  POSTGRES_PASSWORD: «swordfish»",
    "smtp.pwd = «Tr0ub4dor&3»",
    "DB_PASSWORD=«!correct.horse»",
    "STRIPE_KEY=«9f8e7d6c»",
    "deploy --token «§» --now",
    "<password>«swordfish»</password>",
    "- name: DB_PASSWORD\n  value: «s3cr3t-v4lue»",
    "The password is «Tr0ub4dor&3».",
    // Quoted values
    "os.environ[\"SERVICE_KEY\"] = \"«§»\"",
    "os.environ[\"KEY\"] = \"«§»\"",
    "db_password: Optional[str] = \"«§»\"",
    "const TOKEN: &'static str = \"«§»\";",
    "const apiKey string = `«§»`",
    "char secret[] = \"«ab\\\"cd»\";",
    "const clientSecret =\n  '«§»';",
    "pwd = b'«hunter2»'",
    "passphrase = \"«correct horse battery staple»\"",
    "\"{\\\"password\\\": \\\"«hunter2»\\\"}\"",
    ":secret_key_base => '«§»'",
    "os.Setenv(\"DB_PASS\", \"«§»\")",
    "process.env.JWT_SECRET || '«§»'",
    "api_key = SecretStr(\"«§»\")",
    "#define WIFI_PASS \"«§»\"",
    "<add key=\"ApiKey\" value=\"«§»\" />",
    "password = \"«cut-sho»",
    "SECRET_KEY = '«a$b{c}d$(e)f#9x_k2@l»'",
    "SHOP_KEY = \"«orchid-lantern-42»\"",
    // Private keys
    "+-----BEGIN RSA PRIVATE KEY-----\n+«§»\n+«Ab==»\n+-----END RSA PRIVATE KEY-----\n+next",
    "\"-----BEGIN PRIVATE KEY-----\\n«§»\\n«§»\\n-----END PRIVATE KEY-----\\n\"",
    "-----BEGIN PRIVATE KEY----- «§ §» -----END PRIVATE KEY-----",
    "-«§§»\n x",
];

const ORDINARY: &[&str] = &[
    "token = next_token_from_stream",
    "password = os.environ['DB_PASSWORD']",
    "connect(password=password, api_key=self.api_key)",
    "let token = tokens.next()?;",
    "password: string;",
    "api_key: Option<String>,",
    "secret = base64.b64decode(raw)",
    "Token::Identifier(name) => name,",
    "ssh://git@example.com/a",
    "postgres://app:${DB_PASSWORD}@db/x",
    "token: \"${TOKEN_VALUE}\"",
    "token: ${{ secrets.GITHUB_TOKEN }}",
    "url = \"/login?token=\" + token + \"&next=1\"",
    "Authorization: Bearer ${token}",
    "It uses bearer authentication.",
    "STORAGE_KEY = \"user-settings-v2\"",
    "ACCESS_TOKEN = \"access_token\"",
    "API_KEY_ENV = \"OPENAI_API_KEY\"",
    "token_url = \"https://example.com/oauth2/token\"",
    "password: \"Password is required\"",
    "max_tokens = 100000",
    "\"jsonwebtoken\": \"^9.0.2\"",
    "type={masked ? \"password\" : \"text\"}",
    "InvalidToken: Couldn't verify it",
    "<li key={item.id}>",
    "re_compile_all_patterns(hf_hub_download)",
    "if pem.startswith(\"-----BEGIN PRIVATE KEY-----\"):\n    load(pem)",
    "ab12ab12ab12ab12ab12ab12ab12ab12ab12ab12ab12ab12ab12ab12ab12ab12",
];

fn unmarked(example: &str) -> String {
    example.replace('§', &"q7Zx".repeat(9)).replace(['«', '»'], "")
}

#[test]
fn secrets_go_and_their_surroundings_stay() {
    let secret = regex::Regex::new("«[^»]*»").unwrap();
    let mut wrong = Vec::new();
    for example in SECRETS {
        let redacted = redact(&unmarked(example)).into_owned();
        if redacted != secret.replace_all(example, MARK) {
            wrong.push((example, redacted));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn ordinary_code_is_left_alone() {
    let changed: Vec<_> = ORDINARY.iter().filter(|code| has_secret(code)).map(|code| redact(code)).collect();
    assert!(changed.is_empty(), "{changed:#?}");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn spliced_examples_keep_their_lines_and_are_redacted_once(
        pieces in prop::collection::vec((prop::sample::select([SECRETS, ORDINARY, &["é…\r\n", MARK]].concat()), 0..30usize, 1..90usize), 1..8),
    ) {
        let mut text = String::new();
        for (example, skipped, taken) in pieces {
            text.extend(unmarked(example).chars().skip(skipped.saturating_sub(15)).take(taken));
        }
        let redacted = redact(&text);
        prop_assert_eq!(redacted.matches('\n').count(), text.matches('\n').count());
        prop_assert_eq!(redact(&redacted), &*redacted);
    }
}

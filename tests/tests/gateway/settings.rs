//! The settings file, flags and variables, through `semel check`.

use semel_tests::run;

const UPSTREAM: &str = "[gateway]\nupstream = 'http://127.0.0.1:3000'\n";

async fn check(
    file: impl AsRef<[u8]>,
    env: &[(&str, &str)],
    flags: &[&str],
) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("etc")).unwrap();
    std::fs::write(folder.path().join("etc/semel.toml"), file).unwrap();
    let result =
        run(folder.path(), env, &[&["check", "--config", "etc/semel.toml"], flags].concat()).await;
    assert_eq!(folder.path().join("etc").read_dir().unwrap().count(), 1, "checking wrote a file");
    result.map(|text| text.replace(folder.path().to_str().unwrap(), ""))
}

/// Each case is a file whose last line is wrong, and words that its error must have.
async fn assert_faults(before: &str, cases: &[(&str, &str)]) {
    for (text, words) in cases {
        let file = format!("{before}{text}");
        let error = check(&file, &[], &[]).await.expect_err(text);
        let place = format!("semel.toml, line {}:", file.lines().count());
        assert!(error.contains(&place) && error.contains(words), "{text}\n{error}");
    }
}

#[tokio::test]
async fn a_key_that_is_an_anti_forgery_token_gets_a_warning_and_is_valid() {
    let routes = "route = [
        { match = 'POST /orders', key = ['form:attemptId', 'form:_token'] },
        { match = 'POST /gifts', key = 'form:token', ignore = 'form:_token' },
    ]";
    let printed = check(format!("{UPSTREAM}{routes}"), &[], &[]).await.unwrap();
    let warnings: Vec<_> = printed.lines().filter(|it| it.starts_with("warning:")).collect();
    let [warning] = warnings[..] else { panic!("{printed}") };
    assert!(warning.contains("`POST /orders` takes its key from `form:_token`"), "{warning}");
}

#[tokio::test]
async fn a_wrong_key_type_or_value_is_named_with_its_line() {
    let top = [
        ("lisen = '127.0.0.1:1'", "unknown key `lisen`"),
        ("[gatway]", "`gateway`"),
        ("listen = '127.0.0.1'", "listen: expected an address"),
        ("keep_keys = '35 moons'", "keep_keys: expected a duration"),
        ("store = ':memory:'", "forgets"),
        ("drain = 25s", "quoted"),
        ("max_memory = 'much'", "max_memory: expected a size"),
        ("max_memory = '64 MiB'", "max_memory: must be at least"),
        ("max_connections = 'many'", "max_connections: expected a whole number"),
        ("[[gateway]]", "expected one table"),
    ];
    assert_faults("# settings\n", &top).await;
    let gateway = [
        ("upstrem = 'x'", "`upstream`"),
        (
            "timeout = 30",
            "gateway.timeout: invalid type: a number, expected a duration with its unit",
        ),
        ("timeout = '30'", "expected a duration"),
        ("timeout = '10M'", "at most 24h"),
        ("max_body = 'large'", "expected a size"),
        ("max_body = '64 MiB'", "max_buffered"),
        ("trusted_proxies = ['10.0.0.0/33']", "expected an address"),
        ("caller = { cookie = 'session' }", "unknown variant `cookie`"),
        ("caller = { header = 'Authorization' }", "survives a new login"),
        ("caller = { header = 'Semel-Caller' }", "survives a new login"),
        ("caller = { jwt = {} }", "exactly one of"),
        ("page = 'absent.html'", "etc/absent.html"),
        ("wait = '${ABSENT}'", "ABSENT is not set"),
        ("[[gateway.route]]", "expected a method and a path"),
        ("[[gateway.route]]\nmatch = 'GET /orders'", "only POST"),
        ("[[gateway.route]]\nmatch = 'POST /orders/:id'", "write {name}"),
    ];
    assert_faults(UPSTREAM, &gateway).await;
    let route = [
        ("idempotant = true", "unknown key `idempotant`"),
        ("idempotent = 'yes'", "gateway.route[0].idempotent: invalid type"),
        ("key = ['header:A', 'attemptId']", "`attemptId` is no selector"),
        ("record = { who = 'header:Cookie' }", "is a credential"),
        ("rules = [{ status = 429, than = 'done' }]", "unknown key `than`"),
        ("lookup = { url = 'http://app/{order}' }", "{order} is not"),
        ("lookup = { url = 'http://app/attempts' }", "names no attempt"),
        ("lookup = { url = 'http://app/{key}' }", "another caller's order"),
        ("record.n = '/n'\nlookup = { url = 'http://app/{n}' }", "another caller's order"),
        ("anonymous = true\nlookup = { url = 'http://app/{caller}/{key}' }", "no {caller}"),
        ("record.n = 'answer:/n'\nlookup = { url = 'http://app/{n}' }", "from the answer"),
        ("[[gateway.route]]\nmatch = 'POST /orders/'", "an earlier route"),
    ];
    let before =
        format!("{UPSTREAM}caller.header = 'X-User'\n[[gateway.route]]\nmatch = 'POST /orders'\n");
    assert_faults(&before, &route).await;
}

#[tokio::test]
async fn a_setting_may_reach_its_limit_and_not_pass_it() {
    let destination = "[destination.it]\nurl = 'http://127.0.0.1:1/'\nidempotent = false\n";
    let route = "[[gateway.route]]\nmatch = '/orders'\nname = 'orders'\n";
    let similar = "record.a = '/a'\n[[similar]]\nin = ['orders']\nsame = ['a']\nthen = 'flag'\n";
    let fields = |count| (0..count).map(|n| format!("record.f{n} = '/f'\n")).collect::<String>();
    let pattern =
        |count| format!("'{}'", (0..count).map(|n| format!("/{{p{n}}}")).collect::<String>());
    let pair = |within: &str, beyond: &str| [within.to_owned(), beyond.to_owned()];
    let (day, month) = (pair("'24h'", "'24h 1ms'"), pair("'30d'", "'30d 1ms'"));
    let size = pair("536870912", "536870913");
    for (start, [within, beyond], words) in [
        ("wait = ".to_owned(), &day, "at most 24h"),
        ("timeout = ".into(), &day, "at most 24h"),
        ("body_timeout = ".into(), &day, "at most 24h"),
        ("settle_after = ".into(), &day, "at most 24h"),
        ("[cases]\ngroup_for = ".into(), &day, "group_for"),
        ("max_buffered = '1 GiB'\nmax_body = ".into(), &size, "at most 512 MiB"),
        ("max_buffered = '1 GiB'\nmax_answer = ".into(), &size, "at most 512 MiB"),
        ("[[gateway.route]]\nmatch = ".into(), &[25, 26].map(pattern), "25"),
        (route.into(), &[32, 33].map(fields), "at most 32 fields"),
        (format!("{route}{similar}within = "), &month, "at most 30 days"),
        (format!("{destination}concurrency = "), &pair("1024", "1025"), "from 1 to 1024"),
        (format!("{destination}retry.max = "), &day, "at most 24h"),
        (format!("{destination}retry.max = '24h'\nretry.first = "), &day, "at most 24h"),
        (format!("{destination}job_timeout = "), &month, "at most 30 days"),
        (
            "[token.a]\nrole = 'send'\nvalue = ".into(),
            &[16, 15].map(|len| format!("'{}'", "t".repeat(len))),
            "at least 16",
        ),
        (
            "[token.".into(),
            &[64, 65]
                .map(|len| format!("{}]\nrole = 'send'\nvalue = '{len:016}'", "n".repeat(len))),
            "1 to 64",
        ),
    ] {
        check(format!("{UPSTREAM}{start}{within}"), &[], &[]).await.expect(&start);
        let error = check(format!("{UPSTREAM}{start}{beyond}"), &[], &[]).await.expect_err(&start);
        assert!(error.contains(words), "{start}: {error}");
    }
}

#[tokio::test]
async fn an_error_never_repeats_what_could_be_a_secret() {
    let route = format!("{UPSTREAM}[[gateway.route]]\nmatch = '/a'\n");
    for (file, flags) in [
        (
            format!("{route}lookup = {{ url = 'http://a/{{id}}', headers = 'Bearer hush' }}"),
            &[][..],
        ),
        (format!("{route}lookup = {{ url = 'http://me:hush@a/{{id}}' }}"), &[]),
        (
            format!("{route}lookup = {{ url = 'http://a/{{id}}', headers.A = \"hush\\u0000\" }}"),
            &[],
        ),
        (format!("{route}key = '${{SECRET}}'"), &[]),
        (format!("{UPSTREAM}caller.jwt = {{ secret = 'hush', isuer = 'a' }}"), &[]),
        (format!("{UPSTREAM}caller.jwt = {{ secret = 'hush }}"), &[]),
        (format!("{UPSTREAM}caller.jwt = 'hush'"), &[]),
        (UPSTREAM.into(), &["--store", "postgres:/me:hush@127.0.0.1/shop"]),
        (UPSTREAM.into(), &["--store", "mysql://me:hush@127.0.0.1/shop?sll-mode=REQUIRED"]),
        (UPSTREAM.into(), &["--store", "mongodb://me:hush@127.0.0.1/shop"]),
        (UPSTREAM.into(), &["--upstream", "http://me:hush@127.0.0.1"]),
    ] {
        let error = check(&file, &[("SECRET", "hush")], flags).await.expect_err(&file);
        assert!(!error.contains("hush"), "{error}");
    }
}

#[tokio::test]
async fn flags_win_over_variables_and_variables_over_the_file() {
    let file = format!("listen = '${{HOST}}:1'\nstore = 'a$${{b}}.db'\n{UPSTREAM}");
    let host = ("HOST", "127.0.0.2");
    let from_file = check(&file, &[host], &[]).await.unwrap();
    assert!(
        from_file.contains("127.0.0.2:1 -> http://127.0.0.1:3000\n")
            && from_file.contains("store: /etc/a${b}.db"),
        "{from_file}"
    );

    let env = [host, ("SEMEL_LISTEN", ":2"), ("SEMEL_STORE", "sqlite://env.db")];
    let from_env = check(&file, &env, &[]).await.unwrap();
    assert!(from_env.contains("0.0.0.0:2 ->") && from_env.contains("store: /env.db"), "{from_env}");
    assert!(check(&file, &env, &["--listen", "3"]).await.unwrap().contains("127.0.0.1:3 ->"));
}

#[tokio::test]
async fn a_file_as_windows_saves_it_reads_the_same() {
    let file = format!("store = 'สมุด.db'\n{UPSTREAM}wait = '1 min 30 sec'\nmax_waiters = '10'\n");
    let clean = check(&file, &[], &[]).await.unwrap();
    let windows = format!("\u{feff}{}", file.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(check(&windows, &[], &[]).await.unwrap(), clean);
    assert_eq!(check(utf16, &[], &[]).await.unwrap(), clean);
}

#[tokio::test]
async fn an_upstream_that_cannot_work_is_refused_with_the_reason() {
    for (flags, words) in [
        (&[][..], "name your app with --upstream"),
        (&["--upstream", "localhost:3000"], "such as http://"),
        (&["--upstream", "http://localhost:3000/api"], "each request keeps its own path"),
        (&["--upstream", "http://localhost:8080"], "where Semel itself listens"),
    ] {
        let error = check("", &[], flags).await.unwrap_err();
        assert!(error.contains(words), "{error}");
    }
}

#[tokio::test]
async fn a_mistyped_variable_is_refused_with_the_likely_name() {
    for (typed, words) in [
        ("SEMEL_STORE_URL", "did you mean SEMEL_STORE?"),
        ("SEMEL_DATABASE_URL", "did you mean SEMEL_STORE?"),
        ("SEMEL_SOTRE", "did you mean SEMEL_STORE?"),
        ("SEMAL_STORE", "did you mean SEMEL_STORE?"),
        ("semel_store", "did you mean SEMEL_STORE?"),
        ("SEMEL_ADMIN_TOKEN_FILE", "did you mean SEMEL_ADMIN_TOKEN?"),
        ("SEMEL_PORT", "did you mean SEMEL_LISTEN?"),
        ("SEMEL_DRAIN", "only SEMEL_UPSTREAM, "),
    ] {
        let file = format!("# store = '${{{typed}}}'\n{UPSTREAM}");
        let error = check(file, &[(typed, "hush")], &[]).await.expect_err(typed);
        assert!(
            error.contains(typed) && error.contains(words) && !error.contains("hush"),
            "{error}"
        );
    }
}

#[tokio::test]
async fn no_command_makes_a_ledger_beside_a_mistyped_variable_and_a_job_may_have_its_own() {
    let (folder, env) = (tempfile::tempdir().unwrap(), [("SEMEL_STORE_URL", "shared.db")]);
    std::fs::write(folder.path().join("semel.toml"), UPSTREAM).unwrap();
    let job = ["--key", "k", "--", "/bin/sh", "-c", "echo $SEMEL_STORE_URL"];
    for (command, rest) in
        [("serve", &["--listen", "0", "--admin", "0"][..]), ("migrate", &[]), ("run", &job)]
    {
        let args = [&[command, "--config", "semel.toml"], rest].concat();
        assert!(run(folder.path(), &env, &args).await.unwrap_err().contains("SEMEL_STORE?"));
    }
    assert!(!folder.path().join("semel.db").exists());
    let named = [&["run", "--store", "jobs.db"][..], &job].concat();
    assert_eq!(run(folder.path(), &env, &named).await.unwrap(), "shared.db\n");
}

#[tokio::test]
async fn variables_that_the_file_reads_or_that_kubernetes_makes_are_fine() {
    let mut env =
        vec![("SEMEL_STORE_URL".to_owned(), "a.db"), ("SEMEL_TEST_STORE".into(), "sqlite")];
    for service in ["SEMEL", "SEMEL_ADMIN"] {
        let links = [
            ("SERVICE_HOST", "10.0.0.1"),
            ("SERVICE_PORT", "80"),
            ("SERVICE_PORT_HTTP", "80"),
            ("PORT", "tcp://10.0.0.1:80"),
            ("PORT_80_TCP", "tcp://10.0.0.1:80"),
            ("PORT_80_TCP_ADDR", "10.0.0.1"),
        ];
        env.extend(links.map(|(name, value)| (format!("{service}_{name}"), value)));
    }
    let env: Vec<_> = env.iter().map(|(name, value)| (name.as_str(), *value)).collect();
    let printed = check(format!("store = '${{SEMEL_STORE_URL}}'\n{UPSTREAM}"), &env, &[]).await;
    assert!(printed.unwrap().contains("store: /etc/a.db"));
}

#[tokio::test]
async fn what_an_editor_or_a_web_page_put_into_the_file_is_named() {
    for (file, words) in [
        (UPSTREAM.replace('\n', "\r"), "line 1: a line ends with a carriage return alone"),
        (format!("# mine\n{UPSTREAM}").replace('\n', "\r"), "line 1: a line ends with a carriage"),
        (format!("```toml\n{UPSTREAM}```\n"), "line 1: this is the fence of a Markdown code block"),
        (format!("{UPSTREAM}```\n"), "line 3: this is the fence"),
        (UPSTREAM.replace(' ', "\u{a0}"), "line 2: this line has a no-break space (U+00A0)"),
        (UPSTREAM.replace("= ", "=\u{a0}"), "line 2: this line has a no-break space"),
        (format!("{UPSTREAM}\u{a0}\u{a0}wait = '1s'"), "line 3: this line has a no-break space"),
        (format!("{UPSTREAM}wait = '1s'\u{a0}# short"), "line 3: this line has a no-break space"),
        (format!("{UPSTREAM}\u{a0}\nwait = '1s'"), "line 3: this line has a no-break space"),
        (format!("{UPSTREAM}wait = “1s”"), "line 3: this line has a curly quotation mark"),
        (format!("{UPSTREAM}wait = 1s # a\u{a0}comment"), "quoted"),
    ] {
        let error = check(&file, &[], &[]).await.expect_err(&file);
        assert!(error.contains(words), "{file:?}: {error}");
    }
}

//! URLs, passwords, TLS, several hosts, and the tables.

use std::{fs, path::Path, process::Command};

use crate::library::*;

#[test]
fn a_bad_url_is_refused_and_its_password_is_never_shown() {
    for (url, cause) in [
        ("host=db password=s3cret", "must begin with postgres://"),
        ("mysql://u:s3cret@db/x", "must begin with postgres://"),
        ("postgres://u:a@s3cret@db/x", "write @ as %40"),
        ("postgres://u:s3cret/a@db/x", "write @ as %40"),
        ("postgres://db/x?password=a@s3cret", "write @ as %40"),
        ("postgres://u:s3cret/x", "`port`"),
        ("postgres://u:s3cret@[::1/x", "`host`"),
        ("postgres://u:s3cret@/x", "names no host"),
        ("postgres://db/x?password=a&s3cret=b", "not one of"),
        ("postgres://db/x?password=a&s3cret", "not one of"),
        ("postgres://db/x?sslmode=s3cret", "`sslmode` must be"),
        ("postgres://db/x?sslmode=verify-ca", "needs a file"),
        ("postgres://db/x?sslmode=require&sslrootcert=system", "needs sslmode=verify-full"),
        ("postgres://db/x?target_session_attrs=read-only", "needs the primary"),
        ("postgres://db/x?schema=", "1 to 63 bytes"),
        ("postgres://db/x?schema=%FF", "not UTF-8"),
    ] {
        let builder = on(url);
        let error = builder.validate().unwrap_err();
        assert_has(&error, cause);
        assert!(!format!("{error:?} {builder:?}").contains("s3cret"), "{url}");
    }
    on("postgresql://u:p%40ss@a:1,[::1]:2/x?schema=a%20b&connect_timeout=3").validate().unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_wrong_password_database_or_port_fails_at_once() {
    let server = Postgres::start();
    server.sql("CREATE ROLE app LOGIN PASSWORD 'p@ss/s3cret'; CREATE SCHEMA app AUTHORIZATION app");
    server.write("pg_hba.conf", "host all all 127.0.0.1/32 scram-sha-256");
    server.restart();
    let url =
        |login: &str, rest: &str| format!("postgres://{login}@127.0.0.1:{}/{rest}", server.port());

    let right = "app:p%40ss%2Fs3cret";
    for (url, cause) in [
        (url("app:s3cret", "postgres"), "password authentication failed"),
        (url(right, "missing"), r#"database "missing" does not exist"#),
        (url(right, "postgres?schema=other"), "permission denied"),
        (url(right, "postgres?options=-csearch_path%3Dnone"), "no schema of the search path"),
    ] {
        let refusal = refusal(on(&url)).await;
        assert_has(&refusal, cause);
        assert!(!refusal.contains("s3cret"), "{refusal}");
    }
    create(&start(on(&url(right, "postgres"))).await, "works").await.unwrap();

    server.stop();
    let down = soon(on(&url(right, "postgres")).start()).await;
    assert!(matches!(down, Err(Error::StoreUnreachable(_))), "{down:?}");
}

/// Makes `NAME.crt` and `NAME.key` for a host name, signed by `issuer` or else by itself.
fn certify(dir: &Path, name: &str, host: &str, issuer: Option<&str>) {
    let mut line = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN={name} \
         -addext subjectAltName=DNS:{host} -keyout {name}.key -out {name}.crt"
    );
    if let Some(ca) = issuer {
        line += &format!(" -CA {ca}.crt -CAkey {ca}.key -addext basicConstraints=CA:FALSE");
    }
    let made = Command::new("openssl").args(line.split(' ')).current_dir(dir).output().unwrap();
    assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
}

#[tokio::test]
#[ignore = "needs PostgreSQL and openssl"]
async fn each_sslmode_checks_what_it_does_in_libpq() {
    let (server, files) = (Postgres::start(), tempfile::tempdir().unwrap());
    let dir = files.path();
    certify(dir, "ca", "ca", None);
    certify(dir, "alone", "localhost", None);
    certify(dir, "signed", "localhost", Some("ca"));
    certify(dir, "teamwake", "client", Some("ca"));
    let serve_with = |name: &str, rule: &str| {
        for kind in ["crt", "key"] {
            let content = fs::read(dir.join(format!("{name}.{kind}"))).unwrap();
            server.write(&format!("server.{kind}"), content);
        }
        server.write("root.crt", fs::read(dir.join("ca.crt")).unwrap());
        server.write("pg_hba.conf", format!("hostssl all all 127.0.0.1/32 {rule}"));
        server.append("postgresql.conf", "ssl = on\nssl_ca_file = 'root.crt'");
        server.restart();
    };
    let expect = async |host: &str, query: &str, cause: Option<&str>| {
        let query = query.replace('~', dir.to_str().unwrap());
        let url = format!("postgres://teamwake@{host}:{}/postgres?{query}", server.port());
        match (soon(on(&url).start()).await, cause) {
            (Ok(runtime), None) => runtime.shutdown(Duration::ZERO).await.unwrap(),
            (Err(error @ (Error::Storage(_) | Error::InvalidArgument(_))), Some(cause)) => {
                assert_has(error, cause);
            }
            (started, _) => panic!("{url}: {started:?}"),
        }
    };

    expect("127.0.0.1", "sslmode=require", Some("does not support TLS")).await;
    serve_with("signed", "trust");
    for (host, query, cause) in [
        ("127.0.0.1", "", None),
        ("127.0.0.1", "sslmode=disable", Some("no encryption")),
        ("127.0.0.1", "sslmode=require", None),
        ("127.0.0.1", "sslmode=require&sslrootcert=~/alone.crt", Some("UnknownIssuer")),
        ("127.0.0.1", "sslmode=verify-ca&sslrootcert=~/ca.crt", None),
        ("127.0.0.1", "sslmode=verify-full&sslrootcert=~/ca.crt", Some("not valid for name")),
        ("localhost", "sslmode=verify-full&sslrootcert=~/ca.crt", None),
        ("localhost", "sslmode=verify-full&sslrootcert=~/alone.crt", Some("UnknownIssuer")),
        ("localhost", "sslmode=verify-full", Some("UnknownIssuer")),
        ("localhost", "sslmode=verify-full&sslrootcert=~/missing", Some("cannot read")),
        ("localhost", "sslmode=verify-full&sslrootcert=~/ca.key", Some("has no certificate")),
    ] {
        expect(host, query, cause).await;
    }

    serve_with("alone", "cert");
    let pinned = "sslmode=verify-full&sslrootcert=~/alone.crt";
    expect("localhost", pinned, Some("requires a valid client certificate")).await;
    let as_client = format!("{pinned}&sslcert=~/teamwake.crt&sslkey=~/teamwake.key");
    expect("localhost", &as_client, None).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn of_several_hosts_only_the_primary_is_taken_and_its_successor_is_followed() {
    let primary = Postgres::start();
    let (replica, silent) = (primary.replica(), Proxy::to(primary.port()));
    silent.silence();
    assert_has(refusal(on(&replica.url())).await, "does not allow writes");

    primary.append("postgresql.conf", "synchronous_standby_names = '*'");
    primary.restart();
    let hosts =
        [silent.port(), replica.port(), primary.port()].map(|port| format!("127.0.0.1:{port}"));
    let url = format!("postgres://teamwake@{}/postgres", hosts.join(","));
    let runtime = start(on(&url).lease(LONG_LEASE)).await;
    create(&runtime, "before").await.unwrap();
    primary.kill();
    replica.promote();
    create(&runtime, "after").await.unwrap();
    assert_eq!(stored_names(&replica.url()).await, ["before", "after"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn stores_share_a_database_by_schema() {
    let server = Postgres::start();
    server.sql("CREATE SCHEMA second");
    let socket = format!("host={}&port={}", server.socket_dir().display(), server.port());
    let stores = [
        ("public", server.url()),
        // The tables in `public` are on its path too.
        ("second", format!("{}?options=-csearch_path%3Dsecond,public", server.url())),
        ("third", format!("postgres://teamwake@/postgres?{socket}&schema=a%22%3B%20B")),
    ];
    let mut leaders = Vec::new();
    for (name, url) in &stores {
        let leader = start(on(url).lease(LONG_LEASE)).await;
        create(&leader, name).await.unwrap();
        leaders.push(leader);
    }
    for (name, url) in &stores {
        assert_eq!(stored_names(url).await, [*name]);
    }
    assert_eq!(server.sql(r#"SELECT DISTINCT shard FROM "a""; B".teamwake_rows"#), "0");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn many_can_start_at_once_on_a_new_schema_and_each_leads_in_turn() {
    let server = Postgres::start();
    let url = format!("{}?schema=new", server.url());
    let lead_once = async |_| {
        let runtime = start(on(&url).lease(LONG_LEASE)).await;
        create(&runtime, "one").await.unwrap();
        runtime.shutdown(Duration::ZERO).await.unwrap();
    };
    futures::future::join_all((0..8).map(lead_once)).await;
    assert_eq!(stored_names(&url).await.len(), 8);
    assert_eq!(server.sql("SELECT epoch FROM new.teamwake_fence"), "8");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn newer_tables_are_refused_and_left_alone() {
    let server = Postgres::start();
    assert_has(on(&server.url()).inspect().await.unwrap_err(), "there is no store");
    start(on(&server.url())).await.shutdown(Duration::ZERO).await.unwrap();
    server.sql("UPDATE teamwake_store SET version = 2; ALTER TABLE teamwake_store DROP importing");
    assert_has(refusal(on(&server.url())).await, "have version 2");
    assert_has(on(&server.url()).inspect().await.unwrap_err(), "have version 2");
    assert_eq!(server.sql("SELECT epoch FROM teamwake_fence"), "1");
}

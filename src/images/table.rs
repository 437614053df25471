//! One row for each build of each database. Each fact is from the image's own source or docs.

use super::database::Database::{self, *};

pub(super) struct Build {
    pub database: Database,
    /// The last part of its repository.
    pub names: &'static [&'static str],
    /// The part before that.
    pub makers: &'static [&'static str],
    /// Where it writes its data, unless it is told otherwise.
    pub folder: &'static str,
    /// The variables that move the data, the strongest first, each with the way from its value to the folder.
    pub variables: &'static [(&'static str, &'static str)],
    /// The arguments that do, which are stronger still. Each is followed by `=` or is a word of its own.
    pub flags: &'static [&'static str],
    /// The paths of config files that can.
    pub configs: &'static [&'static str],
    /// Its Dockerfile's `VOLUME`.
    pub volume: Option<&'static str>,
    pub user: i64,
    pub alpine_user: Option<i64>,
    /// The variables that it reads only when it makes the data folder.
    pub passwords: &'static [&'static str],
}

const OFFICIAL: Build = Build {
    database: PostgreSql,
    names: &[],
    makers: &["library"],
    folder: "",
    variables: &[],
    flags: &[],
    configs: &[],
    volume: None,
    user: 999,
    alpine_user: None,
    passwords: &[],
};

const BITNAMI: Build = Build {
    makers: &["bitnami", "bitnamilegacy", "bitnamisecure"],
    configs: &["/opt/bitnami"],
    user: 1001,
    ..OFFICIAL
};

const MYSQL: Build = Build {
    database: MySql,
    names: &["mysql", "mysql-server"],
    folder: "/var/lib/mysql",
    flags: &["--datadir"],
    configs: &["/etc/my.cnf", "/etc/my.cnf.d", "/etc/mysql"],
    volume: Some("/var/lib/mysql"),
    passwords: &["MYSQL_ROOT_PASSWORD", "MYSQL_PASSWORD"],
    ..OFFICIAL
};

/// Images of PostgreSQL with an extension. They are judged only by their version.
pub(super) const EXTENDED: [&str; 4] = ["postgis", "pgvector", "pgvecto-rs", "timescaledb"];

pub(super) static BUILDS: [Build; 14] = [
    Build {
        database: PostgreSql,
        names: &["postgres"],
        // Until 17. From 18, `folder.rs` has both.
        folder: "/var/lib/postgresql/data",
        volume: Some("/var/lib/postgresql/data"),
        variables: &[("PGDATA", "")],
        flags: &["-D", "data_directory", "--data-directory"],
        alpine_user: Some(70),
        passwords: &["POSTGRES_PASSWORD"],
        ..OFFICIAL
    },
    Build {
        database: PostgreSql,
        names: &["postgresql", "postgresql-repmgr"],
        folder: "/bitnami/postgresql/data",
        variables: &[
            ("POSTGRESQL_DATA_DIR", ""),
            ("POSTGRES_DATA_DIR", ""),
            ("PGDATA", ""),
            ("POSTGRESQL_VOLUME_DIR", "data"),
        ],
        configs: &[],
        passwords: &[
            "POSTGRES_PASSWORD",
            "POSTGRES_POSTGRES_PASSWORD",
            "POSTGRESQL_PASSWORD",
            "POSTGRESQL_POSTGRES_PASSWORD",
        ],
        ..BITNAMI
    },
    MYSQL,
    Build {
        database: MySql,
        names: &["mysql"],
        folder: "/bitnami/mysql/data",
        passwords: MYSQL.passwords,
        ..BITNAMI
    },
    Build {
        database: MariaDb,
        names: &["mariadb"],
        passwords: &[
            "MARIADB_ROOT_PASSWORD",
            "MARIADB_PASSWORD",
            "MYSQL_ROOT_PASSWORD",
            "MYSQL_PASSWORD",
        ],
        ..MYSQL
    },
    Build {
        database: MariaDb,
        names: &["mariadb", "mariadb-galera"],
        folder: "/bitnami/mariadb/data",
        passwords: &["MARIADB_ROOT_PASSWORD", "MARIADB_PASSWORD"],
        ..BITNAMI
    },
    Build {
        database: MongoDb,
        names: &["mongo"],
        folder: "/data/db",
        flags: &["--dbpath"],
        volume: Some("/data/db"),
        passwords: &["MONGO_INITDB_ROOT_PASSWORD"],
        ..OFFICIAL
    },
    Build {
        database: MongoDb,
        names: &["mongodb", "mongodb-sharded"],
        folder: "/bitnami/mongodb/data",
        passwords: &["MONGODB_ROOT_PASSWORD", "MONGODB_EXTRA_PASSWORDS", "MONGODB_PASSWORD"],
        ..BITNAMI
    },
    Build {
        database: Elasticsearch,
        names: &["elasticsearch", "elasticsearch-oss"],
        makers: &["elasticsearch", "elastic", "library"],
        folder: "/usr/share/elasticsearch/data",
        variables: &[("path.data", ""), ("ES_SETTING_PATH_DATA", "")],
        flags: &["-Epath.data"],
        configs: &["/usr/share/elasticsearch/config"],
        user: 1000,
        ..OFFICIAL
    },
    Build {
        database: Elasticsearch,
        names: &["elasticsearch"],
        folder: "/bitnami/elasticsearch/data",
        variables: &[("ELASTICSEARCH_DATA_DIR_LIST", "")],
        ..BITNAMI
    },
    Build {
        database: OpenSearch,
        names: &["opensearch"],
        makers: &["opensearchproject"],
        folder: "/usr/share/opensearch/data",
        variables: &[("path.data", "")],
        flags: &["-Epath.data"],
        configs: &["/usr/share/opensearch/config"],
        user: 1000,
        passwords: &["OPENSEARCH_INITIAL_ADMIN_PASSWORD"],
        ..OFFICIAL
    },
    Build {
        database: OpenSearch,
        names: &["opensearch"],
        folder: "/bitnami/opensearch/data",
        variables: &[("OPENSEARCH_DATA_DIR_LIST", "")],
        ..BITNAMI
    },
    Build {
        database: RabbitMq,
        names: &["rabbitmq"],
        folder: "/var/lib/rabbitmq/mnesia",
        variables: &[("RABBITMQ_MNESIA_DIR", ".."), ("RABBITMQ_MNESIA_BASE", "")],
        configs: &["/etc/rabbitmq/rabbitmq-env.conf"],
        volume: Some("/var/lib/rabbitmq"),
        alpine_user: Some(100),
        passwords: &["RABBITMQ_DEFAULT_PASS"],
        ..OFFICIAL
    },
    Build {
        database: RabbitMq,
        names: &["rabbitmq"],
        folder: "/bitnami/rabbitmq/mnesia",
        variables: &[("RABBITMQ_MNESIA_DIR", "..")],
        passwords: &["RABBITMQ_PASSWORD"],
        ..BITNAMI
    },
];

//! Where programs take a secret under a flag whose name does not say so.

use super::value_shape::Hint::{self, Likely, Possible, Sure};
use super::word_set::WordSet;
use Form::{Attached, Operand, Pair, Value};

/// How the secret is written.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    /// `-p x`, `-px` or `-p=x`.
    Value,
    /// `-px`. A bare `-p` asks for the password.
    Attached,
    /// A value with the secret after this character, as in `-u user:x`. With no flags, any operand.
    Pair(char),
    /// An argument with no flag.
    Operand,
}

pub(super) struct Usage {
    pub programs: WordSet,
    /// One of these must follow the program, if there are any.
    pub subcommands: WordSet,
    /// Separated by spaces. Case matters.
    pub flags: &'static str,
    pub form: Form,
    pub hint: Hint,
}

const fn usage(
    programs: &'static str,
    subcommands: &'static str,
    flags: &'static str,
    form: Form,
    hint: Hint,
) -> Usage {
    Usage { programs: WordSet::new(programs), subcommands: WordSet::new(subcommands), flags, form, hint }
}

const MYSQL: &str = "mysql mysqldump mysqladmin mysqlimport mysqlcheck mysqlshow mysqlpump mysqlslap mysqlbinlog mysqlsh \
    mysql_upgrade mariadb mariadb-dump mariadb-admin mariadb-import mariadb-check mariadb-backup mariabackup xtrabackup";
const MONGO: &str = "mongo mongosh mongodump mongorestore mongoexport mongoimport mongostat mongotop mongofiles";
const REDIS: &str = "redis-cli redis-benchmark valkey-cli keydb-cli";
const LDAP: &str = "ldapsearch ldapadd ldapmodify ldapdelete ldappasswd ldapwhoami ldapcompare ldapmodrdn ldapexop";
const SAMBA: &str = "smbclient smbget smbcacls smbtree rpcclient samba-tool net winexe";
const ORACLE: &str = "sqlplus sqlldr expdp impdp rman";

/// What holds for a program that is not listed. `user:group` is as common there as `user:password`.
pub(super) static ANY_PROGRAM: Usage = usage("", "", "-u --user", Pair(':'), Likely);

pub(super) static USAGES: [Usage; 51] = [
    usage("curl", "", "-u -U --user --proxy-user -E --cert --proxy-cert", Pair(':'), Sure),
    usage("curl", "", "-b", Pair('='), Sure),
    usage("curl", "", "--pass --proxy-pass --oauth2-bearer", Value, Sure),
    usage("http https xh ab hey", "", "-a -A --auth", Pair(':'), Sure),
    usage("lftp", "", "-u", Pair(','), Sure),
    usage("etcdctl", "", "--user", Pair(':'), Sure),
    usage(MYSQL, "", "-p", Attached, Sure),
    usage(MYSQL, "", "-p", Value, Possible),
    usage("mysqladmin mariadb-admin", "password", "", Operand, Likely),
    usage(MONGO, "", "-p", Value, Sure),
    usage("cqlsh cypher-shell mydumper myloader rabbitmqadmin sshpass twine ncftpput ncftpget", "", "-p", Value, Sure),
    usage(REDIS, "", "-a --pass", Value, Sure),
    usage(REDIS, "auth", "", Operand, Likely),
    usage("sqlcmd bcp osql isql tsql mssql-cli ipmitool zip unzip zipcloak", "", "-P", Value, Sure),
    usage("mosquitto_pub mosquitto_sub mosquitto_rr", "", "-P", Value, Sure),
    usage(ORACLE, "", "", Pair('/'), Sure),
    usage(LDAP, "", "-w", Value, Sure),
    usage("ldappasswd slappasswd", "", "-s -a", Value, Sure),
    usage("openssl apksigner", "", "-passin -passout -pass -password --ks-pass --key-pass", Pair(':'), Sure),
    usage("openssl", "", "-k -K -hmac", Value, Sure),
    usage("openssl", "passwd", "", Operand, Likely),
    usage("keytool", "", "-new", Value, Sure),
    usage("ssh-keygen", "", "-N -P", Value, Sure),
    usage("security", "unlock-keychain create-keychain import set-key-partition-list", "-p -P -k", Value, Likely),
    usage("signtool", "", "/p", Value, Sure),
    usage("docker podman buildah skopeo nerdctl oras crane helm az oc cf fly", "login auth", "-p", Value, Sure),
    usage("login upload publish az useradd usermod", "", "-p", Value, Likely),
    usage("skopeo podman buildah", "", "--creds --src-creds --dest-creds", Pair(':'), Sure),
    usage(SAMBA, "", "-U --user", Pair('%'), Sure),
    usage("7z 7za 7zr 7zz rar unrar", "", "-p -hp", Attached, Sure),
    usage("htpasswd mosquitto_passwd mkpasswd wpa_passphrase", "", "", Operand, Likely),
    usage("vault bao cargo wandb", "login unseal", "", Operand, Likely),
    usage("rabbitmqctl", "add_user change_password authenticate_user", "", Operand, Likely),
    usage("mc mcli", "alias config", "", Operand, Possible),
    usage("nuget choco", "setapikey", "", Operand, Likely),
    usage("nuget choco gem", "push", "-k", Value, Likely),
    usage("gh", "secret", "-b --body", Value, Sure),
    usage("kubectl oc", "secret", "--from-literal", Pair('='), Likely),
    usage("aws", "secretsmanager", "--secret-string", Value, Sure),
    usage("aws", "put-parameter", "--value", Value, Likely),
    usage("az", "secret", "--value", Value, Sure),
    usage("snmpwalk snmpget snmpset snmpbulkwalk", "", "-c -A -X", Value, Likely),
    usage("influx codecov doctl", "", "-t", Value, Likely),
    usage("poetry bundle composer", "config", "", Operand, Possible),
    usage("gitlab-runner", "register", "-r -t", Value, Likely),
    usage("kinit chpasswd", "", "<<<", Value, Sure),
    usage("net", "use user", "", Operand, Possible),
    usage("db2", "connect", "using USING", Value, Sure),
    usage("vault bao", "put write patch", "", Pair('='), Possible),
    usage("wrangler flyctl fly", "secret secrets", "", Pair('='), Likely),
    usage("xfreerdp rdesktop", "", "-p /p:", Value, Sure),
];

/// Programs that others start, and whose own `-p` or `-a` is no secret.
pub(super) static HAVE_OWN_FLAGS: WordSet = WordSet::new("ssh scp sftp rsync mkdir cp tee");

/// Arguments that say that the secret comes through a pipe.
pub(super) static READ_FROM_STDIN: WordSet =
    WordSet::new("--password-stdin --with-token --passphrase-fd --stdin chpasswd kinit sudo");

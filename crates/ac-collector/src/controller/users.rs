//! The file of users who may log in: one `name:iterations:salt:hash` a line, by PBKDF2-HMAC-SHA256.

use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::num::NonZeroU32;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use ring::pbkdf2::{self, PBKDF2_HMAC_SHA256};
use tptp_protocol::text;

use crate::stream::invalid;

/// OWASP's figure for this hash.
const ITERATIONS: NonZeroU32 = NonZeroU32::new(600_000).unwrap();

pub(super) struct Users(Vec<User>);

struct User {
    name: String,
    iterations: NonZeroU32,
    salt: String,
    hash: Vec<u8>,
}

impl Users {
    pub fn load(path: &Path) -> io::Result<Users> {
        let text = text::read(fs::File::open(path)?)?;
        let users = text::numbered_lines(&text).map(|(number, line)| {
            User::parse(line)
                .ok_or_else(|| invalid(format!("line {number} was not written by `jpi controller add-user`")))
        });
        users.collect::<io::Result<_>>().map(Users)
    }

    /// An unknown name takes as long as a wrong password, so that timing does not give names away.
    pub fn verify(&self, name: &str, password: &str) -> bool {
        let user = self.0.iter().find(|user| user.name == name);
        let matches = user.or(self.0.first()).is_some_and(|User { iterations, salt, hash, .. }| {
            pbkdf2::verify(PBKDF2_HMAC_SHA256, *iterations, salt.as_bytes(), password.as_bytes(), hash).is_ok()
        });
        matches && user.is_some()
    }
}

impl User {
    fn parse(line: &str) -> Option<User> {
        let [name, iterations, salt, hash] = line.split(':').collect::<Vec<_>>().try_into().ok()?;
        let hash = (0..64).step_by(2).map(|at| u8::from_str_radix(hash.get(at..at + 2)?, 16).ok());
        let (name, salt) = (name.to_owned(), salt.to_owned());
        Some(User { name, iterations: iterations.parse().ok()?, salt, hash: hash.collect::<Option<_>>()? })
    }
}

/// Adds a user to the file at `path`, or changes that user's password. Only its owner can read the file.
pub fn add_user(path: &Path, name: &str, password: &str) -> io::Result<()> {
    if name.is_empty() || name.contains(|c: char| c == ':' || c.is_whitespace() || c.is_control()) {
        return Err(invalid("a user's name must be one word with no colon"));
    }
    if password.is_empty() {
        return Err(invalid("the password is empty"));
    }
    let mut users = match Users::load(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        loaded => loaded?.0,
    };
    users.retain(|user| user.name != name);
    let (salt, mut hash) = (uuid::Uuid::new_v4().simple().to_string(), vec![0; 32]);
    pbkdf2::derive(PBKDF2_HMAC_SHA256, ITERATIONS, salt.as_bytes(), password.as_bytes(), &mut hash);
    users.push(User { name: name.to_owned(), iterations: ITERATIONS, salt, hash });

    let draft = path.with_added_extension(uuid::Uuid::new_v4().simple().to_string());
    let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&draft)?;
    let written = users.iter().try_for_each(|User { name, iterations, salt, hash }| {
        let hash: String = hash.iter().map(|byte| format!("{byte:02x}")).collect();
        writeln!(file, "{name}:{iterations}:{salt}:{hash}")
    });
    written.and_then(|()| fs::rename(&draft, path)).inspect_err(|_| drop(fs::remove_file(&draft)))
}

//! Sends profiles to Pyroscope, or to Grafana Alloy, as pprof through the `push.v1.PusherService` API.

use std::ops::Range;
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use ureq::http::Uri;

use crate::export::pprof;
use crate::stacks::{Stacks, Weights};
use crate::{Profile, View};

const TIMEOUT: Duration = Duration::from_secs(15);
const MAX_REPLY_CHARS: usize = 300;

#[derive(Debug, thiserror::Error)]
pub enum PushError {
    #[error("the push URL must look like http://HOST:4040 or https://USER:PASSWORD@HOST")]
    BadUrl,
    #[error("\"{0}\" is not a label: write NAME=VALUE, with letters, digits and _ in the name")]
    BadLabel(String),
    #[error("cannot push to {host}: {cause}")]
    Unreachable { host: String, cause: Box<ureq::Error> },
    #[error("{host} refused the profile with status {status}: {reply}")]
    Refused { host: String, status: u16, reply: String },
}

pub struct Pusher {
    agent: ureq::Agent,
    url: Uri,
    labels: Vec<(String, String)>,
    tenant: Option<String>,
    /// What [`push_gain`](Self::push_gain) has delivered so far.
    delivered: Vec<Stacks>,
}

impl Pusher {
    /// `url` is the server's root. `labels` are `NAME=VALUE`; `service_name` defaults to the program's name.
    pub fn new(url: &str, labels: &[String], tenant: Option<String>) -> Result<Pusher, PushError> {
        let url = format!("{}/push.v1.PusherService/Push", url.trim_end_matches('/')).parse::<Uri>().ok();
        let url = url.filter(|url| matches!(url.scheme_str(), Some("http" | "https")) && url.query().is_none());
        let label = |text: &String| {
            let is_name = |name: &str| {
                name.starts_with(|c: char| c.is_ascii_alphabetic())
                    && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            };
            let pair = text.split_once('=').filter(|(name, _)| is_name(name));
            pair.map(|(name, value)| (name.to_owned(), value.to_owned()))
                .ok_or_else(|| PushError::BadLabel(text.clone()))
        };
        #[expect(deprecated, reason = "the controller has ring already, and the other provider is a far larger build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        // A redirect would turn the POST into a GET, and lose the profile without a word.
        let config =
            ureq::Agent::config_builder().timeout_global(Some(TIMEOUT)).http_status_as_error(false).max_redirects(0);
        Ok(Pusher {
            agent: config.build().into(),
            url: url.ok_or(PushError::BadUrl)?,
            labels: labels.iter().map(label).collect::<Result<_, _>>()?,
            tenant,
            delivered: Vec::new(),
        })
    }

    /// Sends all that `profile` holds as the profile of `interval`.
    pub fn push(&self, profile: &Profile, interval: Range<SystemTime>) -> Result<(), PushError> {
        self.send(profile, View::new(profile).stacks(), interval)
    }

    /// Sends what a growing `profile` has gained since the last call that succeeded, so a failure loses nothing.
    pub fn push_gain(&mut self, profile: &Profile, interval: Range<SystemTime>) -> Result<(), PushError> {
        let totals = View::new(profile).stacks();
        let mut gains = totals.clone();
        for gain in &mut gains {
            if let Some(sent) = self.delivered.iter().find(|sent| sent.measures[0] == gain.measures[0]) {
                gain.merge(sent, |weights| Weights::of(&weights.values.map(i64::saturating_neg)));
            }
        }
        self.send(profile, gains, interval)?;
        self.delivered = totals;
        Ok(())
    }

    fn send(&self, profile: &Profile, all: Vec<Stacks>, interval: Range<SystemTime>) -> Result<(), PushError> {
        let ns =
            |time: SystemTime| time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |since| since.as_nanos() as i64);
        let series = |mut stacks: Stacks| {
            // The server takes no negative samples, which a corrected estimate could leave.
            stacks
                .tree
                .nodes()
                .for_each(|node| stacks.tree[node].values = stacks.tree[node].values.map(|value| value.max(0)));
            // Without `__delta__` the server takes allocation figures for running totals.
            let fixed = [("__name__", stacks.kind), ("__delta__", "false"), ("service_name", profile.run.title())];
            let mut labels = std::collections::BTreeMap::from(fixed);
            labels.extend(self.labels.iter().map(|(name, value)| (name.as_str(), value.as_str())));
            let labels: Vec<_> =
                labels.into_iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
            let mut bytes = Vec::new();
            pprof::write_stacks(&[stacks], ns(interval.start)..ns(interval.end), &[], &mut bytes)
                .expect("a Vec takes every write");
            json!({"labels": labels, "samples": [{"rawProfile": BASE64_STANDARD.encode(bytes)}]})
        };
        let series: Vec<_> = all.into_iter().map(series).collect();
        if series.is_empty() {
            return Ok(());
        }
        let mut request = self.agent.post(&self.url).content_type("application/json");
        if let Some(tenant) = &self.tenant {
            request = request.header("X-Scope-OrgID", tenant);
        }
        // Errors name only the host, since the URL may hold a password.
        let host = self.url.host().unwrap_or_default().to_owned();
        match request.send(json!({"series": series}).to_string()) {
            Ok(reply) if reply.status().is_success() => Ok(()),
            Ok(mut reply) => {
                let text: String =
                    reply.body_mut().read_to_string().unwrap_or_default().chars().take(MAX_REPLY_CHARS).collect();
                Err(PushError::Refused {
                    host,
                    status: reply.status().as_u16(),
                    reply: crate::text::printable(text.trim()),
                })
            }
            Err(cause) => Err(PushError::Unreachable { host, cause: cause.into() }),
        }
    }
}

//! The `Hosts` rules of `serviceconfig.xml`.

use std::net::{IpAddr, Ipv4Addr, ToSocketAddrs};

/// The first rule that matches decides, and no match refuses. With no rules, only this machine is served.
#[derive(Debug, Clone, Default)]
pub struct HostRules(Vec<Rule>);

#[derive(Debug, Clone)]
struct Rule {
    allow: bool,
    hosts: Hosts,
}

#[derive(Debug, Clone, Copy)]
enum Hosts {
    Local,
    Net { address: Ipv4Addr, mask: Ipv4Addr },
}

impl HostRules {
    /// Adds an `Allow` or a `Deny` element. Names are resolved now, forwards: a peer controls its own reverse DNS.
    pub(super) fn add(&mut self, element: roxmltree::Node) -> Result<(), String> {
        let allow = match element.tag_name().name() {
            "Allow" => true,
            "Deny" => false,
            other => return Err(format!("<{other}> is not a host rule; those are <Allow> and <Deny>")),
        };
        let attribute = |name| element.attribute(name).map(str::trim);
        let mut add = |hosts| self.0.push(Rule { allow, hosts });
        if let Some(net) = attribute("net") {
            let parse = |text: &str| text.parse().map_err(|_| format!("{text:?} is not an IPv4 address or mask"));
            add(Hosts::Net { address: parse(net)?, mask: parse(attribute("mask").ok_or("a net needs a mask")?)? });
            return Ok(());
        }
        let names = match (attribute("host"), attribute("type")) {
            (Some(host), _) => host,
            (None, Some(kind)) if kind.eq_ignore_ascii_case("CUSTOM") => attribute("list").unwrap_or_default(),
            (None, kind) => kind.unwrap_or_default(),
        };
        for name in names.split(',').map(str::trim) {
            if name.eq_ignore_ascii_case("LOCAL") {
                add(Hosts::Local);
            } else if name.eq_ignore_ascii_case("ALL") {
                add(Hosts::Net { address: Ipv4Addr::UNSPECIFIED, mask: Ipv4Addr::UNSPECIFIED });
            } else {
                resolve(name)?.into_iter().for_each(|address| add(Hosts::Net { address, mask: Ipv4Addr::BROADCAST }));
            }
        }
        Ok(())
    }

    /// `local` says that `peer` is an address of this machine.
    pub fn admit(&self, peer: Ipv4Addr, local: bool) -> bool {
        let decisive = self.0.iter().find(|rule| match rule.hosts {
            Hosts::Local => local,
            Hosts::Net { address, mask } => peer & mask == address & mask,
        });
        decisive.map_or(local && self.0.is_empty(), |rule| rule.allow)
    }

    /// Whether some rule allows an address beyond loopback.
    pub fn admit_other_hosts(&self) -> bool {
        self.0.iter().any(|rule| match rule.hosts {
            Hosts::Local => false,
            Hosts::Net { address, mask } => rule.allow && !(address.is_loopback() && mask.octets()[0] == 255),
        })
    }
}

fn resolve(name: &str) -> Result<Vec<Ipv4Addr>, String> {
    if name.is_empty() {
        return Err("a host rule needs a host, a type with its list, or a net and a mask".into());
    }
    let found = (name, 0).to_socket_addrs().map_err(|error| format!("cannot resolve the host {name:?}: {error}"))?;
    let addresses: Vec<Ipv4Addr> =
        found.filter_map(|found| if let IpAddr::V4(ip) = found.ip() { Some(ip) } else { None }).collect();
    if addresses.is_empty() {
        return Err(format!("the host {name:?} has no IPv4 address, and the protocol knows no other kind"));
    }
    Ok(addresses)
}

//! A `.probescript`: compiled probes, and the rules that say where each goes.

use std::fmt;
use std::str::FromStr;

use jpi_instrument::probekit::{Fragment, Item, Probe, Targets, add_probes};
use jpi_instrument::{ClassFile, MemberRef, text};
use tptp_protocol::text::{numbered_lines, wildcard_match};

use crate::{Mistake, names};

const UNNAMED_PACKAGE: &str = ".";

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Rule {
    /// For the package, with slashes as Eclipse writes it; then the class, the method and its descriptor.
    patterns: [String; 4],
    includes: bool,
}

impl Rule {
    pub fn new(patterns: [&str; 4], mode: &str) -> Result<Rule, String> {
        let includes = tptp_protocol::filter::Rule::parse_mode(mode);
        let includes = includes.ok_or_else(|| format!("expected include or exclude, not `{}`", mode.escape_debug()))?;
        if let Some(spaced) = patterns.iter().find(|pattern| pattern.contains(char::is_whitespace)) {
            return Err(format!("the pattern `{}` has a space in it", spaced.escape_debug()));
        }
        let mut patterns = patterns.map(|pattern| if pattern.is_empty() { "*" } else { pattern }.to_owned());
        patterns[0] = patterns[0].replace('.', "/");
        if patterns[0] == "/" {
            patterns[0] = UNNAMED_PACKAGE.to_owned();
        }
        Ok(Rule { patterns, includes })
    }

    /// What the first rule that matches says.
    fn verdict(rules: &[Rule], method: MemberRef<'_>) -> Option<bool> {
        let (class, name, descriptor) = (text(method.class), text(method.name), text(method.descriptor));
        let (package, class) = class.rsplit_once('/').unwrap_or((UNNAMED_PACKAGE, &class));
        let parts = [package, class, &name, &descriptor];
        let matches = |rule: &&Rule| rule.patterns.iter().zip(parts).all(|(pattern, it)| wildcard_match(pattern, it));
        rules.iter().find(matches).map(|rule| rule.includes)
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.patterns.join(" "), if self.includes { "include" } else { "exclude" })
    }
}

/// Where one probe goes: a method must pass both lists. It passes a list in which nothing matches.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
struct Scope {
    filters: Vec<Rule>,
    rules: Vec<Rule>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Script {
    probes: Vec<Probe>,
    scopes: Vec<Scope>,
}

/// A class after [`Script::apply`].
#[derive(Default)]
pub struct Rewritten {
    /// Its name, in internal form.
    pub class: String,
    /// `None` if it got no probes.
    pub bytes: Option<Vec<u8>>,
    /// A sentence for each part of it that was left alone against the rules.
    pub warnings: Vec<String>,
}

impl Script {
    pub(crate) fn push(&mut self, probe: Probe, rules: Vec<Rule>) {
        self.probes.push(probe);
        self.scopes.push(Scope { filters: Vec::new(), rules });
    }

    pub(crate) fn extend(&mut self, other: Script) {
        self.probes.extend(other.probes);
        self.scopes.extend(other.scopes);
    }

    /// The classes that probed code refers to, in internal form, each once.
    pub fn classes(&self) -> Vec<&str> {
        let mut classes = Vec::new();
        for probe in &self.probes {
            classes.extend(probe.fragments.iter().map(|it| &*it.class).chain(probe.static_field.as_deref()));
        }
        classes.sort_unstable();
        classes.dedup();
        classes
    }

    /// Whether a class, in internal form, is part of a probe, which would call itself without end if it were probed.
    pub fn owns(&self, class: &str) -> bool {
        let outermost = |name| str::split(name, '$').next();
        self.probes.iter().any(|probe| {
            probe.static_field.as_deref() == Some(class)
                || probe.fragments.iter().any(|fragment| outermost(&fragment.class) == outermost(class))
        })
    }

    /// Adds probes to a class file, in those of its methods whose names `may_change` accepts.
    pub fn apply(&self, bytes: &[u8], may_change: impl Fn(&str) -> bool) -> jpi_instrument::Result<Rewritten> {
        let mut class = ClassFile::parse(bytes)?;
        let name = text(class.name()?).into_owned();
        if self.owns(&name) {
            return Ok(Rewritten { class: name, ..Rewritten::default() });
        }
        let outcome = add_probes(&mut class, &self.probes, &Selection { scopes: &self.scopes, may_change })?;
        let warn = |(method, reason): (String, String)| {
            format!("{}.{} has no probes: {reason}", name.replace('/', ".").escape_debug(), method.escape_debug())
        };
        let bytes = outcome.is_changed.then(|| class.to_bytes()).transpose()?;
        Ok(Rewritten { bytes, warnings: outcome.skipped.into_iter().map(warn).collect(), class: name })
    }

    fn read_line(&mut self, words: &[&str], filters: &mut Vec<Rule>) -> Result<(), String> {
        let keyword = words[0].to_ascii_uppercase();
        let current = self.probes.last_mut().zip(self.scopes.last_mut());
        match (keyword.as_str(), &words[1..], current) {
            ("PROBE", [], _) => self.push(Probe::default(), Vec::new()),
            ("FILTER", &[a, b, c, d, mode], _) => filters.push(Rule::new([a, b, c, d], mode)?),
            ("RULE" | "REF" | "STATICFIELD", _, None) => return Err(format!("{keyword} comes before any PROBE")),
            ("RULE", &[a, b, c, d, mode], Some((_, scope))) => scope.rules.push(Rule::new([a, b, c, d], mode)?),
            ("STATICFIELD", [class], Some((probe, _))) => probe.static_field = Some(class.replace('.', "/")),
            ("REF", [kind, class, method, _descriptor, items @ ..], Some((probe, _))) if items.len() <= 1 => {
                let kind = names::kind(kind)?;
                let items = items.iter().flat_map(|list| list.split(',')).map(|item| names::item(item, kind));
                let mut items: Vec<Item> = items.collect::<Result<_, _>>()?;
                items.sort_unstable();
                items.dedup();
                probe.fragments.push(Fragment {
                    kind,
                    class: class.replace('.', "/"),
                    method: (*method).into(),
                    items,
                });
            }
            ("PROBE", ..) => return Err("PROBE stands alone on its line".to_owned()),
            ("RULE" | "FILTER", ..) => {
                return Err(format!("expected {keyword} PACKAGE CLASS METHOD DESCRIPTOR include|exclude"));
            }
            ("REF", ..) => return Err("expected REF TYPE CLASS METHOD DESCRIPTOR [ITEM,...]".to_owned()),
            ("STATICFIELD", ..) => return Err("expected STATICFIELD CLASS".to_owned()),
            // As in TPTP, any other line is a comment.
            _ => {}
        }
        Ok(())
    }
}

/// Says what is wrong with a fragment, given the rest of its probe.
pub(crate) fn check(probe: &Probe, fragment: &Fragment) -> Result<(), String> {
    if probe.is_at_call_site() && (!fragment.kind.is_at_call_site() || probe.static_field.is_some()) {
        Err("a probe with beforeCall or afterCall can have no other fragment, and no static field".to_owned())
    } else if fragment.items.contains(&Item::StaticField) && probe.static_field.is_none() {
        Err("the fragment asks for staticField, but its probe declares none".to_owned())
    } else {
        Ok(())
    }
}

impl FromStr for Script {
    type Err = Mistake;

    fn from_str(text: &str) -> Result<Script, Mistake> {
        let (mut script, mut filters, mut references) = (Script::default(), Vec::new(), Vec::new());
        for (line, text) in numbered_lines(text) {
            let words: Vec<&str> = text.split_whitespace().collect();
            script.read_line(&words, &mut filters).map_err(|text| Mistake { line, text })?;
            if words[0].eq_ignore_ascii_case("REF") {
                references.push((line, words[4]));
            }
        }
        let fragments = script.probes.iter().flat_map(|probe| probe.fragments.iter().map(move |it| (probe, it)));
        for ((probe, fragment), (line, stated)) in fragments.zip(references) {
            check(probe, fragment).map_err(|text| Mistake { line, text })?;
            let needed = probe.descriptor(fragment);
            if needed != stated {
                return Err(Mistake { line, text: format!("these data items need the descriptor {needed}") });
            }
        }
        if script.probes.is_empty() {
            return Err(Mistake { line: 1, text: "it is neither XML nor a script with a PROBE line".to_owned() });
        }
        script.scopes.iter_mut().for_each(|scope| scope.filters.clone_from(&filters));
        Ok(script)
    }
}

/// As Eclipse's compiler writes it. That writes no `FILTER`s, so neither does this.
impl fmt::Display for Script {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (probe, scope) in self.probes.iter().zip(&self.scopes) {
            writeln!(out, "PROBE")?;
            scope.rules.iter().try_for_each(|rule| writeln!(out, "RULE {rule}"))?;
            for fragment @ Fragment { kind, class, method, items } in &probe.fragments {
                let items: Vec<&str> = items.iter().map(|&item| names::item_name(item)).collect();
                let (word, descriptor) = (names::kind_word(*kind), probe.descriptor(fragment));
                writeln!(out, "REF {word} {class} {method} {descriptor} {}", items.join(","))?;
            }
            probe.static_field.iter().try_for_each(|class| writeln!(out, "STATICFIELD {class}"))?;
        }
        Ok(())
    }
}

struct Selection<'a, F> {
    scopes: &'a [Scope],
    may_change: F,
}

impl<F> Selection<'_, F> {
    fn verdicts(&self, probe: usize, method: MemberRef<'_>) -> [Option<bool>; 2] {
        [&self.scopes[probe].filters, &self.scopes[probe].rules].map(|rules| Rule::verdict(rules, method))
    }
}

impl<F: Fn(&str) -> bool> Targets for Selection<'_, F> {
    fn includes(&self, probe: usize, method: MemberRef<'_>) -> bool {
        !self.verdicts(probe, method).contains(&Some(false))
    }

    fn includes_implementations(&self, probe: usize, method: MemberRef<'_>) -> bool {
        let verdicts = self.verdicts(probe, method);
        verdicts.contains(&Some(true)) && !verdicts.contains(&Some(false))
    }

    fn may_change(&self, method: &[u8]) -> bool {
        (self.may_change)(&text(method))
    }
}

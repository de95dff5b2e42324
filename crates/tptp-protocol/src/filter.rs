//! Which methods are profiled: TPTP's ordered rules, and jpi's `include` and `exclude` patterns.

use std::fmt;
use std::str::FromStr;

use crate::text::{numbered_lines, wildcard_match};

/// An `include` pattern that starts with one of these adds to the application instead of narrowing it.
const JDK_PACKAGES: [&str; 5] = ["java.", "javax.", "jdk.", "sun.", "com.sun."];

/// A line of a filter file that is no rule.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: expected `CLASS METHOD INCLUDE` or `CLASS METHOD EXCLUDE`, found `{}`", text.escape_debug())]
pub struct FilterError {
    pub line: usize,
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Rule {
    /// A dotted class name, in which `*` stands for anything.
    pub class: String,
    pub method: String,
    pub include: bool,
}

/// TPTP spells the names of constructors and initializers without angle brackets.
pub(crate) fn jvm_method_name(method: &str) -> String {
    method.replace("-init-", "<init>").replace("-clinit-", "<clinit>")
}

impl Rule {
    /// Takes a class with dots or slashes, and constructors in the JVM's spelling or TPTP's.
    pub fn new(class: &str, method: &str, include: bool) -> Rule {
        Rule { class: class.replace('/', "."), method: jvm_method_name(method), include }
    }

    /// `INCLUDE` or `EXCLUDE`, in any case, as a value for [`Rule::include`].
    pub fn parse_mode(word: &str) -> Option<bool> {
        [("INCLUDE", true), ("EXCLUDE", false)].iter().find(|(name, _)| word.eq_ignore_ascii_case(name)).map(|it| it.1)
    }

    pub fn mode(&self) -> &'static str {
        if self.include { "INCLUDE" } else { "EXCLUDE" }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {} {}", self.class, self.method, self.mode())
    }
}

/// Rules of which the first that matches decides. The default profiles everything but the JDK.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Filters {
    rules: Vec<Rule>,
    /// Whether a class of the JDK that no rule matches is profiled. Any other always is.
    includes_jdk: bool,
}

impl Filters {
    /// TPTP's meaning: whatever no rule matches is included. With no rule at all, the default.
    pub fn from_rules(rules: Vec<Rule>) -> Filters {
        let mut filters = Filters { includes_jdk: !rules.is_empty(), rules };
        // Filters older than the `jdk` packages mean to leave those out with `java.*`.
        let excludes_java = filters.rules.iter().position(|rule| {
            !rule.include && rule.method == "*" && rule.class != "*" && wildcard_match(&rule.class, "java.*")
        });
        if let Some(at) = excludes_java.filter(|_| !filters.rules.iter().any(|rule| rule.class.starts_with("jdk"))) {
            filters.rules.insert(at + 1, Rule::new("jdk.*", "*", false));
        }
        filters
    }

    /// Puts `CLASS` or `CLASS#METHOD` patterns before the rules. An exclusion wins over an inclusion. Inclusions narrow
    /// the profile to what they name, unless all of them name the JDK: those add to it.
    pub fn with_patterns(self, include: &[String], exclude: &[String]) -> Filters {
        let mut rules = Vec::new();
        for (patterns, is_included) in [(exclude, false), (include, true)] {
            for pattern in patterns {
                let (class, method) = pattern.split_once('#').unwrap_or((pattern, "*"));
                rules.push(Rule::new(class, method, is_included));
                // A bare name may be a package's, or that of a class with nested ones.
                if !pattern.contains(['*', '#']) {
                    rules.extend([".*", "$*"].map(|members| Rule::new(&format!("{class}{members}"), "*", is_included)));
                }
            }
        }
        let names_jdk = |rule: &Rule| JDK_PACKAGES.iter().any(|package| rule.class.starts_with(package));
        let narrows = rules.iter().any(|rule| rule.include && !names_jdk(rule));
        rules.extend(self.rules);
        rules.extend(narrows.then(|| Rule::new("*", "*", false)));
        Filters { rules, ..self }
    }

    pub fn rules(&self) -> &[Rule] {
        &self.rules
    }

    /// The rules that bear on one class. Only a JVM knows for sure whether a class is the JDK's.
    pub fn for_class(&self, class: &str, is_jdk: bool) -> ClassFilter<'_> {
        let mut filter = ClassFilter { rules: Vec::new(), otherwise: self.includes_jdk || !is_jdk };
        for rule in self.rules.iter().filter(|rule| wildcard_match(&rule.class, class)) {
            filter.rules.push(rule);
            if rule.method == "*" {
                filter.otherwise = rule.include;
                break;
            }
        }
        filter
    }

    /// The rules' verdict alone, with no regard to whether the class is the JDK's.
    pub fn includes(&self, class: &str, method: &str) -> bool {
        self.for_class(class, false).includes(method)
    }
}

/// A filter file: `CLASS METHOD INCLUDE|EXCLUDE` on each line. `#` starts a comment.
impl FromStr for Filters {
    type Err = FilterError;

    fn from_str(text: &str) -> Result<Filters, FilterError> {
        let mut rules = Vec::new();
        for (line, text) in numbered_lines(text) {
            let words: Vec<&str> = text.split_whitespace().take_while(|word| !word.starts_with('#')).collect();
            match words[..] {
                [] => {}
                [class, method, mode] if let Some(include) = Rule::parse_mode(mode) => {
                    rules.push(Rule::new(class, method, include));
                }
                _ => return Err(FilterError { line, text: text.chars().take(100).collect() }),
            }
        }
        Ok(Filters::from_rules(rules))
    }
}

pub struct ClassFilter<'a> {
    rules: Vec<&'a Rule>,
    otherwise: bool,
}

impl<'a> ClassFilter<'a> {
    pub fn includes(&self, method: &str) -> bool {
        self.rules.iter().find(|rule| wildcard_match(&rule.method, method)).map_or(self.otherwise, |rule| rule.include)
    }

    /// Whether the class is worth looking into.
    pub fn may_include_a_method(&self) -> bool {
        self.otherwise || self.rules.iter().any(|rule| rule.include)
    }

    /// The rule that covers all the class's methods, if there is one.
    pub fn rule_for_whole_class(&self) -> Option<&'a Rule> {
        self.rules.last().copied().filter(|rule| rule.method == "*")
    }
}

//! What a client or a profiling set asks for: options, which also choose the profilers, and filters.

use super::{CLIENT_KEY_PREFIX, Pair, Settings};
use crate::filter::{Filters, Rule};
use crate::text;

/// What the workbench's own launch dialog puts before its keys.
pub const WORKBENCH_KEY_PREFIX: &str = "org.eclipse.hyades.trace.ui.";

/// Keys that are read here or by the agent's timer, or that only the workbench's views use.
const KNOWN: [&str; 7] = [
    "ATTR_HEAP_COLLECT_INSTANCE",
    "ATTR_EXEC_AUTO_POLLING",
    "ATTR_EXEC_MANUAL_POLLING",
    "ATTR_EXEC_POLLING_TIME",
    "ATTR_SHOW_EXECUTION_FLOW",
    "ATTR_SHOW_EXEC_INSTANCES",
    "ATTR_SHOW_HEAP_INSTANCES",
];

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Requests {
    /// With bare keys in upper case, each once.
    options: Vec<Pair>,
    rules: Vec<Rule>,
    /// Whether the next rule starts a new list.
    rules_are_closed: bool,
}

impl Requests {
    /// A comment has no key that matters, and [`Settings::read_options_file`] reports mistakes.
    pub fn of_options_file(text: &str) -> Requests {
        let mut requests = Requests::default();
        let pairs = super::keys::option_lines(text).filter_map(|(_, line)| line.split_once('='));
        pairs.for_each(|(key, value)| requests.set_option(key, value));
        requests
    }

    /// Takes a client's name-value pair. `false` if it means nothing.
    pub fn add_pair(&mut self, kind: &str, name: &str, value: &str) -> bool {
        match kind.to_ascii_uppercase().as_str() {
            "SETOPTION" => self.set_option(name, value),
            "SETFILTER" | "SETMETHODFILTER" => {
                // Clients differ in where they put the method.
                let words = name.split_whitespace().chain(value.split_whitespace());
                let (modes, patterns): (Vec<_>, Vec<_>) = words.partition(|word| Rule::parse_mode(word).is_some());
                let (class, method) = match patterns[..] {
                    [class] => (class, "*"),
                    [class, method] => (class, method),
                    _ => return false,
                };
                let Some(include) = modes.last().and_then(|mode| Rule::parse_mode(mode)) else { return false };
                if std::mem::take(&mut self.rules_are_closed) {
                    self.rules.clear();
                }
                self.rules.push(Rule::new(class, method, include));
            }
            _ => return false,
        }
        true
    }

    /// A client sends its whole list of filters each time, and then `APPLYFILTERS`.
    pub fn close_rules(&mut self) {
        self.rules_are_closed = true;
    }

    pub fn set_option(&mut self, key: &str, value: &str) {
        let prefixes = [CLIENT_KEY_PREFIX, WORKBENCH_KEY_PREFIX, "SETOPTION_"];
        let key = prefixes.iter().fold(key.trim(), |key, prefix| key.strip_prefix(prefix).unwrap_or(key));
        let key = key.to_ascii_uppercase();
        self.options.retain(|earlier| earlier.key != key);
        self.options.push(Pair { key, value: value.trim().to_owned() });
    }

    /// `key` is bare and in upper case.
    pub fn option(&self, key: &str) -> Option<&str> {
        self.options.iter().find(|pair| pair.key == key).map(|pair| pair.value.as_str())
    }

    pub fn is_on(&self, key: &str) -> bool {
        self.option(key).and_then(text::switch) == Some(true)
    }

    /// `settings` with the profilers that the options choose. If they choose none, it keeps its own.
    pub fn choose_profilers(&self, settings: Settings) -> Settings {
        let given = |key| self.option(key).is_some();
        let wanted = |key| self.option(key).is_some_and(|value| !value.eq_ignore_ascii_case("none"));
        // Calls, heap and threads, by three kinds of evidence, the strongest first. The JVMTI client sends each
        // profiler's own key whatever its value, and `STACK_INFORMATION=normal` with any of them.
        let evidence = [
            ["ATTR_EXEC_DATA", "ATTR_HEAP_COLLECT_INSTANCE", "ATTR_EXEC_CONTENTION_ANALYSIS"].map(given),
            [self.is_on("ATTR_EXEC_FLOW"), self.is_on("ATTR_EXEC_OBJ_ALLOC_SITE"), false],
            [wanted("STACK_INFORMATION"), wanted("ALLOCATION_INFORMATION"), false],
        ];
        let Some([calls, heap, threads]) = evidence.into_iter().find(|chosen| chosen.contains(&true)) else {
            return settings;
        };
        let mut settings = settings;
        settings.calls = calls.then(|| settings.calls.take().unwrap_or_default());
        settings.heap = heap.then(|| settings.heap.take().unwrap_or_default());
        settings.threads = threads.then(|| settings.threads.take().unwrap_or_default());
        settings
    }

    /// Applies the filters, and the options of the profilers that `settings` has. Returns a warning for each bad one.
    pub fn apply(&self, settings: &mut Settings) -> Vec<String> {
        if !self.rules.is_empty() {
            settings.filters = Filters::from_rules(self.rules.clone());
        }
        if let Some(calls) = settings.calls.as_mut().filter(|_| self.option("ATTR_SHOW_EXECUTION_FLOW").is_some()) {
            calls.exec_details = self.is_on("ATTR_SHOW_EXECUTION_FLOW");
        }
        let warning = |pair: &Pair| match settings.set_option(pair) {
            Ok(known) if known || KNOWN.contains(&pair.key.as_str()) => None,
            Ok(_) => Some(format!("ignoring the unknown option `{}`", pair.key.escape_debug())),
            Err(error) => Some(error.to_string()),
        };
        self.options.iter().filter_map(warning).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::options::CallOptions;

    #[test]
    fn options_choose_the_profilers_and_a_jvmti_key_wins() {
        let line = Settings { calls: Some(CallOptions::default()), ..Settings::default() };
        for (options, expected) in [
            ("STACK_INFORMATION=normal ALLOCATION_INFORMATION=none", [true, false, false]),
            ("SETOPTION_STACK_INFORMATION=none SETOPTION_ALLOCATION_INFORMATION=default", [false, true, false]),
            ("STACK_INFORMATION=normal ALLOCATION_INFORMATION=default", [true, true, false]),
            ("STACK_INFORMATION=none ALLOCATION_INFORMATION=none", [true, false, false]),
            ("ALLOCATION_INFORMATION=none ATTR_HEAP_COLLECT_INSTANCE=true", [false, true, false]),
            (
                &format!("STACK_INFORMATION=normal {CLIENT_KEY_PREFIX}ATTR_EXEC_CONTENTION_ANALYSIS=false"),
                [false, false, true],
            ),
        ] {
            let mut requests = Requests::default();
            options
                .split(' ')
                .filter_map(|pair| pair.split_once('='))
                .for_each(|(key, value)| requests.set_option(key, value));
            let mut chosen = requests.choose_profilers(line.clone());
            assert_eq!(
                [chosen.calls.is_some(), chosen.heap.is_some(), chosen.threads.is_some()],
                expected,
                "{options}"
            );
            assert_eq!(requests.apply(&mut chosen), [""; 0], "{options}");
        }
    }

    #[test]
    fn a_method_filter_is_read_wherever_the_method_stands_and_a_new_list_replaces_the_last() {
        let mut requests = Requests::default();
        for (name, value) in [("a.B get*", "EXCLUDE"), ("a.B", "get* EXCLUDE"), ("a.B", "EXCLUDE get*")] {
            assert!(requests.add_pair("SETMETHODFILTER", name, value));
            assert_eq!(requests.rules, [Rule::new("a.B", "get*", false)]);
            requests.close_rules();
        }
        assert!(!requests.add_pair("SETFILTER", "a.B", "MAYBE"));
    }
}

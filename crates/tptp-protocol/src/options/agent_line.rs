//! The text after `-agentlib:JPIBootLoader=`: `JPIAgent[:key=value,...];Profiler[:key=value,...];...`

use std::path::PathBuf;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

use super::{
    CallOptions, HeapOptions, OptionError, Pair, PluginOptions, SampleOptions, Settings, ThreadOptions, VmOptions,
};
use crate::trace::Format;

/// The built-in ones, for messages.
pub const PROFILERS: &str = "CGProf, HeapProf, ThreadProf, VMProf, SampleProf and ProbekitAgent";

/// What `JPIAgent:help` prints.
pub const HELP: &str = "\
Usage: java \"-agentlib:JPIBootLoader=JPIAgent[:OPTIONS];PROFILER[:OPTIONS]\" ...
Options are key=value, separated by commas. Quote the line in a shell.

JPIAgent
  server=standalone|enabled|controlled|application   who drives profiling (controlled)
  file=PATH                the trace, unless a client takes it (trace.trcxml, or trace.trcbin)
  format=xml|binary        its format (binary for a .trcbin file, otherwise xml)
  filters=PATH             a file of `CLASS METHOD INCLUDE|EXCLUDE` lines (all but the JDK)
  include=CLASS[#METHOD]   profile this; * is a wildcard; may be repeated
  exclude=CLASS[#METHOD]   leave this out; may be repeated
  profile=PATH             a file of `KEY = value` lines
  rules=PATH               a file of limits to check; it needs no profiler
  snapshots=TIME           write totals this often, as in 10s, and not only at the end
  encoding=url             values are percent-encoded, so that they can hold , and ;
CGProf
  execdetails=true|false   every entry and exit, instead of totals (false)
  cputime=true|false       CPU time too (false)
  timing=adaptive|exact    exact reads the clock even on hot, short calls (adaptive)
  contexts=N               calling contexts to keep before folding (200000)
HeapProf
  allocsites=true|false    tell Eclipse each object's method and line (false)
  objects=each|totals      totals is far cheaper, but Eclipse cannot show it (each)
  dump=true|false          send the heap's roots and references at the end (false)
ThreadProf
  events=all|long          an event for each stall, or only from 10 ms on; totals have all (all)
  contention=true|false    ask for a monitor's owner every time, however slow that is (false)
VMProf
  perfmap=true|false       name compiled code for Linux's perf, in /tmp/perf-PID.map (false)
SampleProf
  interval=MS              between samples, from 1 to 1000 (10)
  safepoints=true|false    sample at safepoints, which is biased but needs no signals (false)
ProbekitAgent
  probe=PATH               a .probe file to compile and apply; may be repeated
  probescript=PATH         a compiled one, whose classes are on the class path; may be repeated
  classpath=PATH           what compiling needs besides the program's class path; may be repeated
Any other NAME is a plug-in, which takes options of its own
  library=PATH             its library (libNAME.so, beside the agent or on LD_LIBRARY_PATH)
";

/// Who drives profiling.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Server {
    /// Nobody: the whole run goes to a file.
    Standalone,
    /// A client, whenever it attaches.
    Enabled,
    /// A client, which the program waits for.
    #[default]
    Controlled,
    /// The program itself.
    Application,
}

/// One part of the line, between semicolons.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Section {
    pub name: String,
    pub pairs: Vec<Pair>,
}

impl Section {
    fn parse(text: &str) -> Result<Section, OptionError> {
        let (name, pairs) = text.split_once(':').unwrap_or((text, ""));
        let pairs = pairs.split(',').filter(|pair| !pair.trim().is_empty()).map(Pair::parse);
        Ok(Section { name: name.trim().to_owned(), pairs: pairs.collect::<Result<_, _>>()? })
    }

    fn unknown(&self, pair: &Pair, known: &'static str) -> OptionError {
        OptionError::UnknownKey { section: self.name.clone(), key: pair.key.clone(), known }
    }

    /// Each pair after its key in lower case.
    fn keyed(&self) -> impl Iterator<Item = (String, &Pair)> {
        self.pairs.iter().map(|pair| (pair.key.to_ascii_lowercase(), pair))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct AgentLine {
    pub server: Server,
    pub file: Option<PathBuf>,
    pub format: Option<Format>,
    pub filters_file: Option<PathBuf>,
    pub options_file: Option<PathBuf>,
    pub rules_file: Option<PathBuf>,
    pub include: Vec<String>,
    pub exclude: Vec<String>,
    /// The profilers. The filters are still the default: whoever reads the files above completes them.
    pub settings: Settings,
    pub probekit: ProbekitOptions,
    /// False if it names only `ProbekitAgent`, which has nothing to write in a trace.
    pub names_a_profiler: bool,
}

/// The options of `ProbekitAgent`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ProbekitOptions {
    /// Sources and scripts.
    pub files: Vec<PathBuf>,
    pub class_path: Vec<String>,
}

/// `value` as it stands on a line with `encoding=url`, fit for `JAVA_TOOL_OPTIONS` too.
pub fn escape(value: &str) -> String {
    const SPECIAL: &AsciiSet = &CONTROLS.add(b'%').add(b',').add(b';').add(b' ').add(b'"').add(b'\'');
    utf8_percent_encode(value, SPECIAL).to_string()
}

impl AgentLine {
    pub fn asks_for_help(line: &str) -> bool {
        let first = line.split(';').next().unwrap_or_default().trim();
        ["JPIAgent:help", "help"].iter().any(|request| first.eq_ignore_ascii_case(request))
    }

    pub fn parse(line: &str) -> Result<AgentLine, OptionError> {
        // Quotes survive where no shell reads the line, as in eclipse.ini.
        let parts = line.trim().trim_matches(['"', '\'']).split(';').filter(|part| !part.trim().is_empty());
        let mut sections: Vec<Section> = parts.map(Section::parse).collect::<Result<_, _>>()?;
        let Some(agent) = sections.first().filter(|first| first.name.eq_ignore_ascii_case("JPIAgent")) else {
            return Err(OptionError::NoAgent(line.to_owned()));
        };
        if let Some(encoding) = agent.pairs.iter().find(|pair| pair.key.eq_ignore_ascii_case("encoding")) {
            encoding.choice(&[("url", ())], "url")?;
            for pair in sections.iter_mut().flat_map(|section| &mut section.pairs) {
                pair.value = percent_decode_str(&pair.value).decode_utf8_lossy().into_owned();
            }
        }
        let mut parsed = AgentLine::default();
        parsed.read_agent(&sections[0])?;
        if sections.len() == 1 && parsed.server != Server::Application && parsed.rules_file.is_none() {
            return Err(OptionError::NoProfiler);
        }
        sections[1..].iter().try_for_each(|section| parsed.read_profiler(section))?;
        Ok(parsed)
    }

    /// The trace's path and format, each filled in from the other.
    pub fn output(&self) -> (PathBuf, Format) {
        let named = self.file.as_deref().and_then(Format::of_path);
        let format = self.format.or(named).unwrap_or(Format::Xml);
        (self.file.clone().unwrap_or_else(|| format!("trace.{}", format.extension()).into()), format)
    }

    fn read_agent(&mut self, section: &Section) -> Result<(), OptionError> {
        use Server::*;
        const SERVERS: [(&str, Server); 4] = [
            ("standalone", Standalone),
            ("enabled", Enabled),
            ("controlled", Controlled),
            ("application", Application),
        ];
        for (key, pair) in section.keyed() {
            let text = |what| if pair.value.is_empty() { Err(pair.bad(what)) } else { Ok(pair.value.clone()) };
            let path = || text("a path").map(|path| Some(PathBuf::from(path)));
            match key.as_str() {
                "server" => self.server = pair.choice(&SERVERS, "standalone, enabled, controlled or application")?,
                "file" => self.file = path()?,
                "format" => self.format = Some(pair.format()?),
                "filters" => self.filters_file = path()?,
                "profile" => self.options_file = path()?,
                "rules" => self.rules_file = path()?,
                "snapshots" => {
                    let interval = crate::rules::parse_duration(&pair.value).filter(|it| it.as_secs() > 0);
                    self.settings.snapshot_interval = Some(interval.ok_or_else(|| pair.bad("a time of 1s or more"))?);
                }
                "include" => self.include.push(text("a pattern")?),
                "exclude" => self.exclude.push(text("a pattern")?),
                // TPTP looked for its other libraries under `ac_home`; we are one library.
                "ac_home" | "encoding" => {}
                _ => {
                    return Err(section.unknown(
                        pair,
                        "server, file, format, filters, include, exclude, profile, rules and snapshots",
                    ));
                }
            }
        }
        Ok(())
    }

    fn read_probekit(&mut self, section: &Section) -> Result<(), OptionError> {
        for (key, pair) in section.keyed() {
            match key.as_str() {
                // TPTP's own is `ext-pk-probescript`.
                _ if key == "probe" || key.ends_with("probescript") => self.probekit.files.push((&pair.value).into()),
                "classpath" => self.probekit.class_path.push(pair.value.clone()),
                // It chose TPTP's engine.
                _ if key.ends_with("bcilibraryname") => {}
                _ => return Err(section.unknown(pair, "probe, probescript and classpath")),
            }
        }
        if self.probekit.files.is_empty() { Err(OptionError::NoProbe) } else { Ok(()) }
    }

    fn read_plugin(&mut self, section: &Section) {
        let (libraries, pairs): (Vec<_>, _) =
            section.pairs.iter().cloned().partition(|pair| pair.key.eq_ignore_ascii_case("library"));
        let library = libraries.last().map(|pair| PathBuf::from(&pair.value));
        let plugin = PluginOptions { name: section.name.clone(), library, pairs };
        if !self.settings.plugins.contains(&plugin) {
            self.settings.plugins.push(plugin);
        }
    }

    fn read_profiler(&mut self, section: &Section) -> Result<(), OptionError> {
        if section.name.eq_ignore_ascii_case("ProbekitAgent") {
            return self.read_probekit(section);
        }
        self.names_a_profiler = true;
        if section.keyed().any(|(key, _)| key == "library") {
            self.read_plugin(section);
            return Ok(());
        }
        match section.name.to_ascii_lowercase().as_str() {
            "cgprof" => self.settings.calls = Some(call_options(section)?),
            "heapprof" => self.settings.heap = Some(heap_options(section)?),
            "threadprof" => self.settings.threads = Some(thread_options(section)?),
            "vmprof" => self.settings.vm = Some(vm_options(section)?),
            "sampleprof" => self.settings.samples = Some(sample_options(section)?),
            _ => self.read_plugin(section),
        }
        Ok(())
    }
}

fn call_options(section: &Section) -> Result<CallOptions, OptionError> {
    let mut options = CallOptions::default();
    for (key, pair) in section.keyed() {
        match key.as_str() {
            "execdetails" => options.exec_details = pair.switch()?,
            "cputime" => options.cpu_time = pair.switch()?,
            "timing" => {
                options.exact_timing = pair.choice(&[("adaptive", false), ("exact", true)], "adaptive or exact")?
            }
            "contexts" => {
                let count = pair.value.parse().ok().filter(|count| (1..=CallOptions::CONTEXT_LIMIT).contains(count));
                options.max_contexts = count.ok_or_else(|| pair.bad("a number from 1 to 10000000"))?;
            }
            _ => return Err(section.unknown(pair, "execdetails, cputime, timing and contexts")),
        }
    }
    Ok(options)
}

fn heap_options(section: &Section) -> Result<HeapOptions, OptionError> {
    let mut options = HeapOptions::default();
    for (key, pair) in section.keyed() {
        match key.as_str() {
            "allocsites" => options.alloc_sites = pair.switch()?,
            "objects" => options.totals_only = pair.choice(&[("each", false), ("totals", true)], "each or totals")?,
            "dump" => options.dump = pair.switch()?,
            _ => return Err(section.unknown(pair, "allocsites, objects and dump")),
        }
    }
    if options.dump && options.totals_only {
        return Err(Pair { key: "objects".into(), value: "totals".into() }.bad("each with dump=true"));
    }
    Ok(options)
}

fn vm_options(section: &Section) -> Result<VmOptions, OptionError> {
    let mut options = VmOptions::default();
    for (key, pair) in section.keyed() {
        match key.as_str() {
            "perfmap" => options.perf_map = pair.switch()?,
            _ => return Err(section.unknown(pair, "perfmap")),
        }
    }
    Ok(options)
}

fn sample_options(section: &Section) -> Result<SampleOptions, OptionError> {
    let mut options = SampleOptions::default();
    for (key, pair) in section.keyed() {
        match key.as_str() {
            "interval" => {
                let ms = pair.value.parse().ok().filter(|ms| (1..=SampleOptions::LONGEST_INTERVAL_MS).contains(ms));
                options.interval_ms = ms.ok_or_else(|| pair.bad("a number of milliseconds from 1 to 1000"))?;
            }
            "safepoints" => options.at_safepoints = pair.switch()?,
            _ => return Err(section.unknown(pair, "interval and safepoints")),
        }
    }
    Ok(options)
}

fn thread_options(section: &Section) -> Result<ThreadOptions, OptionError> {
    let mut options = ThreadOptions::default();
    for (key, pair) in section.keyed() {
        match key.as_str() {
            "contention" => options.contention = pair.switch()?,
            "events" => options.long_events_only = pair.choice(&[("all", false), ("long", true)], "all or long")?,
            _ => return Err(section.unknown(pair, "contention and events")),
        }
    }
    Ok(options)
}

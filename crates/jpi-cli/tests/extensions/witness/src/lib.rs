//! A plug-in that prints what it hears, and misbehaves on request.

use plugin_bridge::{Event, Here, Host, Interest, Profiler, Setup, Step, export_plugin};

struct Witness {
    host: Host,
    interests: Vec<Interest>,
    panic_in: Option<String>,
}

#[derive(Default)]
struct Seen(String);

impl Drop for Seen {
    fn drop(&mut self) {
        println!("{}", self.0);
    }
}

fn create(setup: &mut Setup) -> Result<Witness, String> {
    let mut interests = Vec::new();
    while let Some(name) = setup.option::<String>("want")? {
        interests.push(Interest::ALL.into_iter().find(|it| format!("{it:?}") == name).ok_or("no such group")?);
    }
    setup.option::<String>("threads")?.inspect(|pattern| setup.only_threads(pattern));
    setup.option::<String>("exclude")?.inspect(|pattern| setup.exclude(pattern));
    let panic_in = setup.option::<String>("panic")?;
    assert_ne!(panic_in.as_deref(), Some("create"), "as asked");
    Ok(Witness { host: setup.host(), interests, panic_in })
}

impl Witness {
    fn saw(&self, here: Here<'_>, what: &str) {
        here.thread.state::<Seen>().0 += &format!(" [{what}]");
    }
}

impl Profiler for Witness {
    fn interests(&self) -> &[Interest] {
        &self.interests
    }

    fn on_event(&self, event: Event<'_>) {
        let host = self.host;
        match event {
            Event::Batch(batch) => {
                assert_ne!(self.panic_in.as_deref(), Some("batch"), "as asked");
                for step in batch.steps() {
                    batch.thread.state::<Seen>().0 += &match step {
                        Step::Entry { method, .. } => {
                            host.record(&host.method(method).to_string(), &[("calls", 1)]);
                            format!(" {}(", host.method(method))
                        }
                        Step::Exit { threw, .. } => if threw { "!)" } else { ")" }.to_owned(),
                        Step::Allocation { class, bytes, .. } => format!(" +{}:{bytes}", host.class(class).name),
                    };
                }
            }
            Event::ThreadStart(here) => self.saw(here, &format!("start {}", here.thread.name())),
            Event::ThreadEnd(here) => self.saw(here, "end"),
            Event::MonitorWait { here, monitor, timeout_ms } => {
                let class = host.class(monitor.details().unwrap().class);
                let frame = here.stack(8).into_iter().find(|frame| frame.class_name == "Story").unwrap();
                self.saw(here, &format!("wait {timeout_ms} on {} at {}:{}", class.name, frame.method_name, frame.line));
                // The program's way to flip the switch.
                host.set_enabled(&[Interest::Calls], timeout_ms != 2);
            }
            Event::ClassPrepare(here, class) if host.class(class).name.starts_with("Story") => {
                self.saw(here, host.class(class).name);
            }
            Event::GcFinish { .. } => host.record("JVM", &[("collections", 1)]),
            _ => {}
        }
    }

    fn start(&self, host: Host) {
        host.note("started");
    }

    fn set_paused(&self, host: Host, paused: bool) {
        host.record("stages", &[(if paused { "pauses" } else { "resumes" }, 1)]);
    }

    fn command(&self, host: Host, text: &str) -> bool {
        text.strip_prefix("mark ").inspect(|label| host.record(label, &[("marks", 1)])).is_some()
    }
}

export_plugin!(create);

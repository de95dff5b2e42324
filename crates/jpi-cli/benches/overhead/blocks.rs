//! For differences that are smaller than those between two JVMs: a JVM that runs rounds when told to, and intervals.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Stdio};

use jpi_live::client::{Client, Jvm};

use crate::harness::{Bench, jdk};

/// A JVM that runs `java/Blocks.java`.
pub struct Blocks {
    java: Child,
    answers: Lines<BufReader<ChildStdout>>,
    checksum: Option<String>,
}

impl Blocks {
    pub fn start(bench: &Bench, main: &str, options: &[&str]) -> Blocks {
        // A part of Compile's usual sources, for rounds that are as short as the others'.
        let sources = format!("-Dsources={}", bench.jpi.path("java/util/stream").display());
        let mut java = bench.java(jdk(25));
        java.args(options).args(["-XX:+EnableDynamicAgentLoading", "-XX:+AlwaysPreTouch", &sources, "Blocks", main]);
        let mut java = java.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Blocks { answers: BufReader::new(java.stdout.take().unwrap()).lines(), java, checksum: None }
    }

    pub fn attach(&self, bench: &Bench) -> Client {
        Client::attach(&Jvm::find(self.java.id()).unwrap(), &bench.jpi.agent_path()).unwrap()
    }

    pub fn finish(mut self) {
        self.java.stdin = None;
        assert!(self.java.wait().unwrap().success());
    }

    pub fn ask(&mut self, command: &str) -> String {
        writeln!(self.java.stdin.as_ref().unwrap(), "{command}").unwrap();
        self.answers.next().expect("the workload has failed").unwrap()
    }

    /// Milliseconds a round.
    pub fn time(&mut self, for_ms: u32) -> f64 {
        let answer = self.ask(&for_ms.to_string());
        let (ms, checksum) = answer.split_once(' ').unwrap();
        assert_eq!(self.checksum.get_or_insert_with(|| checksum.to_owned()), checksum);
        ms.parse().unwrap()
    }
}

/// The logarithm of a ratio of times.
#[derive(Clone, Copy)]
pub struct Estimate {
    mean: f64,
    /// Of the mean.
    variance: f64,
    samples: usize,
}

impl Estimate {
    /// The mean without the highest and the lowest fifth, which the machine's other work decides. Its variance is Yuen's.
    pub fn trimmed(mut logarithms: Vec<f64>) -> Estimate {
        logarithms.sort_by(f64::total_cmp);
        let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
        let kept = &logarithms[logarithms.len() / 5..logarithms.len() - logarithms.len() / 5];
        let clamped = Vec::from_iter(logarithms.iter().map(|it| it.clamp(kept[0], kept[kept.len() - 1])));
        let (middle, samples) = (mean(&clamped), kept.len());
        let squares: f64 = clamped.iter().map(|it| (it - middle).powi(2)).sum();
        Estimate { mean: mean(kept), variance: squares / (samples * (samples - 1)) as f64, samples }
    }

    pub fn of(logarithms: Vec<f64>) -> Estimate {
        let count = logarithms.len() as f64;
        let mean = logarithms.iter().sum::<f64>() / count;
        let squares: f64 = logarithms.iter().map(|it| (it - mean).powi(2)).sum();
        Estimate { mean, variance: squares / (count - 1.0) / count, samples: logarithms.len() }
    }

    pub fn average(all: &[Estimate]) -> Estimate {
        let share = 1.0 / all.len() as f64;
        let sum = |part: fn(&Estimate) -> f64| all.iter().map(part).sum::<f64>() * share;
        let samples = all.iter().map(|it| it.samples).sum();
        Estimate { mean: sum(|it| it.mean), variance: sum(|it| it.variance) * share, samples }
    }

    /// With its 95% interval.
    pub fn added_percent(self) -> String {
        // Student's t, to within 2% from 8 samples on.
        let margin = (1.96 + 2.7 / (self.samples as f64 - 1.0)) * self.variance.sqrt();
        format!("{:+.1} ± {:.1}", self.mean.exp_m1() * 100.0, self.mean.exp() * margin * 100.0)
    }
}

//! `jpi ps`.

use std::process::ExitCode;

use anyhow::Result;
use jpi_live::client::Jvm;
use jpi_report::text::printable;
use nix::unistd::User;

use crate::files;

pub fn run() -> Result<ExitCode> {
    let mut rows = vec![["PID", "USER", "JAVA", "CONTAINER", "JPI", "PROGRAM"].map(str::to_owned)];
    for jvm in Jvm::all()? {
        let user = User::from_uid(jvm.uid.into()).ok().flatten().map_or(jvm.uid.to_string(), |user| user.name);
        let version = jvm.java_version().unwrap_or_else(|| "?".to_owned());
        let container = if jvm.is_in_container() { "yes" } else { "-" };
        let agent = if jvm.agent.is_some() { "loaded" } else { "-" };
        rows.push([&jvm.pid.to_string(), &user, &version, container, agent, &jvm.program()].map(printable));
    }
    let widths: [usize; 6] =
        std::array::from_fn(|at| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0));
    files::write_output(None, |out| {
        for row in &rows {
            let line: String = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
            writeln!(out, "{}", line.trim_end())?;
        }
        Ok(())
    })?;
    Ok(ExitCode::SUCCESS)
}

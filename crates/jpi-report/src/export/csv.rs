//! One table as CSV, with raw figures and the unit in each column's name.

use std::io::{self, Write};

use super::ExportError;
use crate::table::{Cell, Column, Mark, Table};
use crate::units::Unit;

/// Writes the table of this id, or the first. Several tables of one id, as for threads, get a `table` column.
pub fn write(tables: &[Table], id: Option<&str>, out: &mut dyn Write) -> Result<(), ExportError> {
    let tables = select(tables, id.or(tables.first().map(|table| table.id)).unwrap_or("methods"))?;
    let mut columns: Vec<&Column> = Vec::new();
    for column in tables.iter().flat_map(|table| &table.columns) {
        if columns.iter().all(|seen| seen.name != column.name) {
            columns.push(column);
        }
    }
    let mut csv = csv::Writer::from_writer(out);
    let title = |text: &str| (tables.len() > 1).then(|| inert(text));
    let mut write = |record: Vec<String>| {
        csv.write_record(record).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error,
            other => io::Error::other(format!("{other:?}")),
        })
    };
    write(
        title("table")
            .into_iter()
            .chain(columns.iter().map(|column| heading(column)))
            .chain(["marks".into()])
            .collect(),
    )?;
    for (table, row) in tables.iter().flat_map(|table| table.rows.iter().map(move |row| (table, row))) {
        let (mut record, mut marks) = (Vec::from_iter(title(&table.title)), Vec::new());
        for column in &columns {
            record.push(match table.columns.iter().position(|own| own.name == column.name).map(|at| &row[at]) {
                Some(Cell::Text(text)) => inert(text),
                Some(&Cell::Number(value, mark)) => {
                    marks.extend((mark != Mark::Exact).then(|| format!("{}: {}", heading(column), mark.meaning())));
                    if matches!(column.unit, Some(Unit::Percent | Unit::Hundredths)) {
                        format!("{:.2}", value as f64 / 100.0)
                    } else {
                        value.to_string()
                    }
                }
                _ => String::new(),
            });
        }
        record.push(marks.join(". "));
        write(record)?;
    }
    Ok(csv.flush()?)
}

/// The tables of this id.
pub fn select<'a>(tables: &'a [Table], id: &str) -> Result<Vec<&'a Table>, ExportError> {
    let found: Vec<&Table> = tables.iter().filter(|table| table.id == id).collect();
    if found.is_empty() {
        let mut known: Vec<&str> = tables.iter().map(|table| table.id).collect();
        known.dedup();
        return Err(ExportError::NoSuch { kind: "table", name: id.into(), known });
    }
    Ok(found)
}

fn heading(column: &Column) -> String {
    let suffix = match column.unit {
        Some(Unit::Nanoseconds) => "_ns",
        Some(Unit::Bytes) if !column.name.ends_with("bytes") => "_bytes",
        _ => "",
    };
    column.name.replace('%', "percent").replace(' ', "_") + suffix
}

/// A spreadsheet would run a thread named `=cmd()` as a formula.
fn inert(text: &str) -> String {
    if text.starts_with(['=', '+', '-', '@', '\t', '\r']) { format!("'{text}") } else { text.to_owned() }
}

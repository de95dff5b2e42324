//! A table of typed cells. Text, HTML, CSV and diffs are all made from it.

use serde::{Serialize, Serializer};

use crate::units::Unit;

#[derive(Serialize)]
pub struct Table {
    /// What `--table` and links call it.
    pub id: &'static str,
    pub title: String,
    pub columns: Vec<Column>,
    /// The most important first.
    pub rows: Vec<Vec<Cell>>,
    /// How many further rows there were.
    #[serde(skip)]
    pub left_out: usize,
}

#[derive(Clone, Copy, Serialize)]
pub struct Column {
    pub name: &'static str,
    /// `None` for text.
    pub unit: Option<Unit>,
    /// The name under which `jpi diff` compares this column. Its rows must add up to a meaningful total.
    #[serde(skip)]
    pub metric: Option<&'static str>,
    /// The figures are changes, so a rise shows its `+`.
    pub signed: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Cell {
    Text(String),
    Number(i64, Mark),
    Empty,
}

/// How far a figure can be trusted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    #[default]
    Exact,
    Estimated,
    LowerBound,
    /// The method was only counted, so the figure lacks its own time.
    Untimed,
}

impl Mark {
    pub const MARKED: [Mark; 3] = [Mark::Estimated, Mark::LowerBound, Mark::Untimed];

    pub fn estimated_if(estimated: bool) -> Mark {
        if estimated { Mark::Estimated } else { Mark::Exact }
    }

    /// What stands before the figure.
    pub fn sign(self) -> &'static str {
        match self {
            Mark::Exact => "",
            Mark::Estimated => "~",
            Mark::LowerBound => ">=",
            Mark::Untimed => "*",
        }
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Mark::Exact => "exact",
            Mark::Estimated => "estimated, partly from sampling",
            Mark::LowerBound => "a lower bound, since some calls were folded",
            Mark::Untimed => "only counted; its time is in its caller's self time",
        }
    }
}

impl Table {
    pub fn new(id: &'static str, title: impl Into<String>, columns: impl Into<Vec<Column>>) -> Table {
        Table { id, title: title.into(), columns: columns.into(), rows: Vec::new(), left_out: 0 }
    }

    pub fn with_rows<R: Into<Vec<Cell>>>(mut self, rows: impl IntoIterator<Item = R>) -> Table {
        self.rows.extend(rows.into_iter().map(Into::into));
        self
    }

    pub fn truncate(&mut self, rows: usize) {
        self.left_out += self.rows.len().saturating_sub(rows);
        self.rows.truncate(rows);
    }

    /// Drops the columns in which every cell is empty.
    pub fn without_empty_columns(mut self) -> Table {
        for column in (0..self.columns.len()).rev() {
            if self.rows.iter().all(|row| row[column] == Cell::Empty) {
                self.columns.remove(column);
                self.rows.iter_mut().for_each(|row| _ = row.remove(column));
            }
        }
        self
    }
}

impl Column {
    pub const fn text(name: &'static str) -> Column {
        Column { name, unit: None, metric: None, signed: false }
    }

    pub const fn number(name: &'static str, unit: Unit) -> Column {
        Column { unit: Some(unit), ..Column::text(name) }
    }

    pub const fn count(name: &'static str) -> Column {
        Column::number(name, Unit::Count)
    }

    pub const fn time(name: &'static str) -> Column {
        Column::number(name, Unit::Nanoseconds)
    }

    pub const fn bytes(name: &'static str) -> Column {
        Column::number(name, Unit::Bytes)
    }

    pub const fn compared_as(self, metric: &'static str) -> Column {
        Column { metric: Some(metric), ..self }
    }

    pub const fn signed(self) -> Column {
        Column { signed: true, ..self }
    }
}

impl Cell {
    /// Empty for 0.
    pub fn nonzero(value: i64) -> Cell {
        if value == 0 { Cell::Empty } else { value.into() }
    }
}

impl From<i64> for Cell {
    fn from(value: i64) -> Cell {
        Cell::Number(value, Mark::Exact)
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Cell {
        Cell::Text(text)
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Cell {
        Cell::Text(text.to_owned())
    }
}

/// A string, a number, `[number, sign]` or null.
impl Serialize for Cell {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Cell::Text(text) => text.serialize(serializer),
            Cell::Number(value, Mark::Exact) => value.serialize(serializer),
            Cell::Number(value, mark) => (value, mark.sign()).serialize(serializer),
            Cell::Empty => serializer.serialize_none(),
        }
    }
}

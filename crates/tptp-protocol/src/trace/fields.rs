//! The kinds of field: how each is spelled in XML and laid out in binary.

use super::binary::Body;
use super::xml::{Child, escape, unescape};

const NS_PER_SECOND: u64 = 1_000_000_000;
const STACK_METHODS: &str = "callStackDumpMethods";
const STACK_LINES: &str = "callStackDumpLineNumbers";

/// One frame of a thread event's stack. Stacks list the innermost first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Frame {
    /// Such as `a.B.f`.
    pub method: String,
    pub line: i64,
}

pub(super) trait Kind<T: Default> {
    /// The value is child elements in XML, not an attribute.
    const IN_CHILDREN: bool = false;

    fn write_binary(value: &T, out: &mut Vec<u8>);
    fn read_binary(body: &mut Body) -> T;
    fn write_xml(value: &T, name: &str, out: &mut Vec<u8>);

    /// `raw` is the text between the quotes, references and all.
    fn read_attribute(_raw: &str) -> Option<T> {
        None
    }

    fn read_children(_children: &[Child], _name: &str) -> T {
        T::default()
    }
}

/// Eight bytes.
pub(super) struct Long;
/// Four bytes, unsigned.
pub(super) struct Int;
pub(super) struct Byte;
/// One byte; `1` or `0`.
pub(super) struct Flag;
/// Nanoseconds in binary, seconds with nine decimals in XML.
pub(super) struct Time;
pub(super) struct Text;
/// TPTP's stack.
pub(super) struct Stack;
/// Children such as `<parameter value=""/>`.
pub(super) struct Values;
/// Ours: a count and the items in binary; in XML one attribute, with a `;` after each item.
pub(super) struct List;

macro_rules! integer_kind {
    ($kind:ident, $type:ty, $wire:ty) => {
        impl Kind<$type> for $kind {
            #[inline]
            fn write_binary(value: &$type, out: &mut Vec<u8>) {
                out.extend_from_slice(&(*value as $wire).to_le_bytes());
            }

            #[inline]
            fn read_binary(body: &mut Body) -> $type {
                <$wire>::from_le_bytes(body.number()) as $type
            }

            #[inline]
            fn write_xml(value: &$type, _: &str, out: &mut Vec<u8>) {
                out.extend_from_slice(itoa::Buffer::new().format(*value).as_bytes());
            }

            #[inline]
            fn read_attribute(raw: &str) -> Option<$type> {
                raw.parse().ok()
            }
        }
    };
}

integer_kind!(Long, i64, i64);
integer_kind!(Long, i32, i64);
integer_kind!(Int, i64, u32);
integer_kind!(Byte, u8, u8);

impl Kind<bool> for Flag {
    fn write_binary(value: &bool, out: &mut Vec<u8>) {
        out.push(u8::from(*value));
    }

    fn read_binary(body: &mut Body) -> bool {
        body.number() != [0]
    }

    fn write_xml(value: &bool, _: &str, out: &mut Vec<u8>) {
        out.push(b'0' + u8::from(*value));
    }

    fn read_attribute(raw: &str) -> Option<bool> {
        match raw {
            "1" | "true" => Some(true),
            "0" | "false" => Some(false),
            _ => None,
        }
    }
}

impl Kind<i64> for Time {
    #[inline]
    fn write_binary(value: &i64, out: &mut Vec<u8>) {
        Long::write_binary(value, out);
    }

    #[inline]
    fn read_binary(body: &mut Body) -> i64 {
        Long::read_binary(body)
    }

    /// Always nine decimals, because the loader drops the last character.
    #[inline]
    fn write_xml(value: &i64, _: &str, out: &mut Vec<u8>) {
        if *value < 0 {
            out.push(b'-');
        }
        let (ns, mut digits) = (value.unsigned_abs(), itoa::Buffer::new());
        out.extend_from_slice(digits.format(ns / NS_PER_SECOND).as_bytes());
        // The added 1 keeps the leading zeros, then gives way to the point.
        let point = out.len();
        out.extend_from_slice(digits.format(ns % NS_PER_SECOND + NS_PER_SECOND).as_bytes());
        out[point] = b'.';
    }

    #[inline]
    fn read_attribute(raw: &str) -> Option<i64> {
        parse_seconds(raw)
    }
}

/// Nanoseconds from decimal seconds: exact with up to nine decimals, and rounded with more or with an exponent.
#[inline]
pub fn parse_seconds(text: &str) -> Option<i64> {
    let exact = || {
        let digits = text.strip_prefix('-').unwrap_or(text);
        let point = digits.bytes().position(|byte| byte == b'.')?;
        let fraction = &digits[point + 1..];
        let scale = 10u64.pow(9u32.checked_sub(fraction.len().try_into().ok()?)?);
        let whole = digits[..point].parse::<u64>().ok()?.checked_mul(NS_PER_SECOND)?;
        let ns = whole.checked_add(fraction.parse::<u64>().ok()? * scale)?;
        if digits.len() < text.len() { 0i64.checked_sub_unsigned(ns) } else { ns.try_into().ok() }
    };
    exact().or_else(|| text.parse::<f64>().ok().filter(|s| s.is_finite()).map(|s| (s * 1e9).round() as i64))
}

impl Kind<String> for Text {
    fn write_binary(value: &String, out: &mut Vec<u8>) {
        match value.contains('\0') {
            true => out.extend_from_slice(value.replace('\0', "\u{fffd}").as_bytes()),
            false => out.extend_from_slice(value.as_bytes()),
        }
        out.push(0);
    }

    fn read_binary(body: &mut Body) -> String {
        body.text()
    }

    fn write_xml(value: &String, _: &str, out: &mut Vec<u8>) {
        escape(value, out);
    }

    fn read_attribute(raw: &str) -> Option<String> {
        unescape(raw)
    }
}

impl Kind<Vec<Frame>> for Stack {
    const IN_CHILDREN: bool = true;

    fn write_binary(frames: &Vec<Frame>, out: &mut Vec<u8>) {
        Int::write_binary(&(frames.len() as i64), out);
        frames.iter().for_each(|frame| Text::write_binary(&frame.method, out));
        frames.iter().for_each(|frame| Long::write_binary(&frame.line, out));
    }

    fn read_binary(body: &mut Body) -> Vec<Frame> {
        let methods: Vec<String> = List::read_binary(body);
        methods.into_iter().map(|method| Frame { method, line: Long::read_binary(body) }).collect()
    }

    fn write_xml(frames: &Vec<Frame>, _: &str, out: &mut Vec<u8>) {
        let mut annotation = |name: &str, write: &dyn Fn(&Frame, &mut Vec<u8>)| {
            out.extend_from_slice(format!("<annotation name=\"{name}\">").as_bytes());
            for frame in frames {
                out.extend_from_slice(b"<value>");
                write(frame, out);
                out.extend_from_slice(b"</value>");
            }
            out.extend_from_slice(b"</annotation>");
        };
        annotation(STACK_METHODS, &|frame, out| escape(&frame.method, out));
        annotation(STACK_LINES, &|frame, out| Long::write_xml(&frame.line, "", out));
    }

    fn read_children(children: &[Child], _: &str) -> Vec<Frame> {
        Frame::stack(Values::read_children(children, STACK_METHODS), &Values::read_children(children, STACK_LINES))
    }
}

impl Frame {
    /// Pairs the two lists of a stack. TPTP's agent left out its own inner frames' methods but not their lines, so
    /// the lists are aligned at their outer end.
    pub fn stack(methods: Vec<String>, lines: &[String]) -> Vec<Frame> {
        let mut lines = lines[lines.len().saturating_sub(methods.len())..].iter();
        let mut next_line = || lines.next().and_then(|line| line.trim().parse().ok()).unwrap_or(0);
        methods.into_iter().map(|method| Frame { method, line: next_line() }).collect()
    }
}

impl Kind<Vec<String>> for Values {
    const IN_CHILDREN: bool = true;

    fn write_binary(values: &Vec<String>, out: &mut Vec<u8>) {
        List::write_binary(values, out);
    }

    #[inline]
    fn read_binary(body: &mut Body) -> Vec<String> {
        List::read_binary(body)
    }

    fn write_xml(values: &Vec<String>, name: &str, out: &mut Vec<u8>) {
        for value in values {
            out.extend_from_slice(format!("<{name} value=\"").as_bytes());
            escape(value, out);
            out.extend_from_slice(b"\"/>");
        }
    }

    fn read_children(children: &[Child], name: &str) -> Vec<String> {
        children.iter().filter(|child| child.name == name).flat_map(|child| child.values.clone()).collect()
    }
}

/// What a [`List`] can hold.
pub(super) trait Item: Sized {
    fn write(&self, out: &mut Vec<u8>);
    fn read(body: &mut Body) -> Self;
    fn to_text(&self) -> String;
    fn from_text(text: &str) -> Option<Self>;
}

macro_rules! list_item {
    ($kind:ident, $type:ty) => {
        impl Item for $type {
            fn write(&self, out: &mut Vec<u8>) {
                $kind::write_binary(self, out);
            }

            fn read(body: &mut Body) -> Self {
                $kind::read_binary(body)
            }

            fn to_text(&self) -> String {
                self.to_string()
            }

            fn from_text(text: &str) -> Option<Self> {
                text.parse().ok()
            }
        }
    };
}

list_item!(Byte, u8);
list_item!(Long, i32);
list_item!(Long, i64);
list_item!(Text, String);

impl Item for Frame {
    fn write(&self, out: &mut Vec<u8>) {
        self.method.write(out);
        self.line.write(out);
    }

    fn read(body: &mut Body) -> Self {
        Frame { method: Item::read(body), line: Item::read(body) }
    }

    fn to_text(&self) -> String {
        format!("{}:{}", self.method, self.line)
    }

    fn from_text(text: &str) -> Option<Self> {
        let (method, line) = text.rsplit_once(':')?;
        Some(Frame { method: method.to_owned(), line: line.parse().ok()? })
    }
}

impl<T: Item> Kind<Vec<T>> for List {
    fn write_binary(items: &Vec<T>, out: &mut Vec<u8>) {
        Int::write_binary(&(items.len() as i64), out);
        items.iter().for_each(|item| item.write(out));
    }

    #[inline]
    fn read_binary(body: &mut Body) -> Vec<T> {
        match Int::read_binary(body) {
            0 => Vec::new(),
            count => (0..count).map_while(|_| (!body.is_empty()).then(|| T::read(body))).collect(),
        }
    }

    fn write_xml(items: &Vec<T>, _: &str, out: &mut Vec<u8>) {
        for item in items {
            escape(&item.to_text().replace('%', "%25").replace(';', "%3B"), out);
            out.push(b';');
        }
    }

    fn read_attribute(raw: &str) -> Option<Vec<T>> {
        let text = unescape(raw)?;
        text.split_terminator(';').map(|item| T::from_text(&item.replace("%3B", ";").replace("%25", "%"))).collect()
    }
}

//! The macro that turns the table in `events.rs` into structs and both codecs.

/// An entry reads `Struct = "xmlElement", binary id { fields }`, and a field
/// `[unused binary fields before it] name: RustType = Kind("xmlAttribute")`, in binary order.
///
/// A field that ends in `optional` is left out of XML while it has its default value, and so is cut off the end of a
/// binary message. The kinds are in `fields.rs`.
macro_rules! events {
    ($(
        $(#[$doc:meta])*
        $name:ident = $element:literal, $id:tt {
            $(
                $(#[$field_doc:meta])*
                $([$($unused:ident)+])? $field:ident: $type:ty = $kind:ident($attribute:literal) $($optional:ident)?
            ),* $(,)?
        }
    )*) => {
        /// One event of a trace. Each variant's struct converts into it.
        #[derive(Clone, Debug, PartialEq)]
        pub enum Event {
            $($name($name),)*
        }

        $(
            $(#[$doc])*
            #[derive(Clone, Debug, Default, PartialEq)]
            pub struct $name {
                $($(#[$field_doc])* pub $field: $type,)*
            }

            impl From<$name> for Event {
                #[inline]
                fn from(event: $name) -> Event {
                    Event::$name(event)
                }
            }

            impl Record for $name {
                const ELEMENT: &str = $element;

                #[inline]
                fn write_binary(&self, out: &mut Vec<u8>) {
                    let start = binary::begin_message($id, $element, out);
                    let fields = [$(events!(@is_written self.$field, $type $(, $optional)?)),*];
                    let mut left = fields.iter().rposition(|&written| written).map_or(0, |last| last + 1);
                    $(if left > 0 {
                        left -= 1;
                        $($(out.extend_from_slice(&[0; Unused::$unused.written_bytes()]);)+)?
                        <$kind as Kind<$type>>::write_binary(&self.$field, out);
                    })*
                    debug_assert_eq!(left, 0);
                    binary::end_message(start, out);
                }

                #[inline(always)]
                fn read_binary(mut body: Body) -> Self {
                    $name {
                        $($field: {
                            $($(body.skip(Unused::$unused);)+)?
                            <$kind as Kind<$type>>::read_binary(&mut body)
                        },)*
                    }
                }

                fn write_xml(&self, out: &mut Vec<u8>) {
                    out.extend_from_slice(concat!("<", $element).as_bytes());
                    $(if !<$kind as Kind<$type>>::IN_CHILDREN
                        && events!(@is_written self.$field, $type $(, $optional)?)
                    {
                        out.extend_from_slice(concat!(" ", $attribute, "=\"").as_bytes());
                        <$kind as Kind<$type>>::write_xml(&self.$field, $attribute, out);
                        out.push(b'"');
                    })*
                    let has_children = [$(<$kind as Kind<$type>>::IN_CHILDREN && self.$field != <$type>::default()),*];
                    if !has_children.contains(&true) {
                        return out.extend_from_slice(b"/>\n");
                    }
                    out.push(b'>');
                    $(if <$kind as Kind<$type>>::IN_CHILDREN {
                        <$kind as Kind<$type>>::write_xml(&self.$field, $attribute, out);
                    })*
                    out.extend_from_slice(concat!("</", $element, ">\n").as_bytes());
                }

                #[inline]
                fn read_xml<'a>(element: &mut impl Element<'a>) -> Self {
                    let mut event = Self::default();
                    $(if let Some(value) = element.next_if(concat!(" ", $attribute, "=\"")) {
                        match <$kind as Kind<$type>>::read_attribute(value) {
                            Some(value) => event.$field = value,
                            None => element.ignored($attribute, value),
                        }
                    })*
                    while let Some((name, value)) = element.next_attribute() {
                        let is_read = match name {
                            $($attribute => <$kind as Kind<$type>>::read_attribute(value)
                                .map(|value| event.$field = value)
                                .is_some(),)*
                            _ => false,
                        };
                        if !is_read {
                            element.ignored(name, value);
                        }
                    }
                    $(if <$kind as Kind<$type>>::IN_CHILDREN && !element.children().is_empty() {
                        event.$field = <$kind as Kind<$type>>::read_children(element.children(), $attribute);
                    })*
                    event
                }
            }
        )*

        impl Event {
            /// The name of the event's XML element.
            pub fn element(&self) -> &'static str {
                match self {
                    $(Event::$name(_) => $element,)*
                }
            }

            /// The event's `time_ns` field, if it has one.
            #[inline]
            pub fn time_ns(&self) -> Option<i64> {
                match self {
                    $(Event::$name(_event) => None$(.or(events!(@time $field, _event.$field)))*,)*
                }
            }

            pub(super) fn is_element(name: &str) -> bool {
                [$($element),*].contains(&name)
            }

            #[inline]
            pub(super) fn write(&self, format: Format, out: &mut Vec<u8>) {
                match self {
                    $(Event::$name(event) => event.write(format, out),)*
                }
            }

            /// Returns whether the message is known. `record` is the name in an extension message, and empty in any other.
            #[inline]
            pub(super) fn read_binary(id: u16, record: &[u8], body: Body, sink: &mut impl FnMut(&mut Event)) -> bool {
                #[allow(clippy::redundant_guards, reason = "only the extension records share an id")]
                match id {
                    $($id if $id != EXTENSION || record == $element.as_bytes() => {
                        sink(&mut Event::$name($name::read_binary(body)))
                    })*
                    _ => return false,
                }
                true
            }

            #[inline]
            pub(super) fn read_xml<'a>(name: &str, element: &mut impl Element<'a>) -> Option<Event> {
                match name {
                    $($element => Some(Event::$name($name::read_xml(element))),)*
                    _ => None,
                }
            }
        }
    };
    (@time time_ns, $value:expr) => { Some($value) };
    (@time $field:ident, $value:expr) => { None };
    (@is_written $value:expr, $type:ty) => { true };
    (@is_written $value:expr, $type:ty, optional) => { $value != <$type>::default() };
}

pub(super) use events;

use super::Format;
use super::binary::Body;
use super::xml::Element;

/// The codecs of one kind of event.
pub(super) trait Record {
    const ELEMENT: &str;

    fn write_binary(&self, out: &mut Vec<u8>);
    fn read_binary(body: Body) -> Self;
    fn write_xml(&self, out: &mut Vec<u8>);
    fn read_xml<'a>(element: &mut impl Element<'a>) -> Self;

    #[inline]
    fn write(&self, format: Format, out: &mut Vec<u8>) {
        match format {
            Format::Xml => self.write_xml(out),
            Format::Binary => self.write_binary(out),
        }
    }
}

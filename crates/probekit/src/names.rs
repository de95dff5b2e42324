//! What Probekit's files call the kinds of fragment and the data items.

use jpi_instrument::probekit::{Item, Kind};

/// Each kind, its name in a source, and its word in a script.
const KINDS: [(Kind, &str, &str); 7] = [
    (Kind::Entry, "entry", "ONENTRY"),
    (Kind::Exit, "exit", "ONEXIT"),
    (Kind::Catch, "catch", "ONCATCH"),
    (Kind::BeforeCall, "beforeCall", "BEFORECALL"),
    (Kind::AfterCall, "afterCall", "AFTERCALL"),
    (Kind::StaticInitializer, "staticInitializer", "STATICINITIALIZER"),
    (Kind::ExecutableUnit, "executableUnit", "EXECUTABLEUNIT"),
];

/// Each item, its name, and its type in Java. The static field's type is the probe's to say.
const ITEMS: [(Item, &str, &str); 15] = [
    (Item::ReturnedObject, "returnedObject", "java.lang.Object"),
    (Item::ExceptionObject, "exceptionObject", "java.lang.Throwable"),
    (Item::ClassName, "className", "java.lang.String"),
    (Item::MethodName, "methodName", "java.lang.String"),
    (Item::MethodSig, "methodSig", "java.lang.String"),
    (Item::ThisObject, "thisObject", "java.lang.Object"),
    (Item::Args, "args", "java.lang.Object[]"),
    (Item::IsFinally, "isFinally", "boolean"),
    (Item::StaticField, "staticField", ""),
    (Item::ClassSourceFile, "classSourceFile", "java.lang.String"),
    (Item::MethodNames, "methodNames", "java.lang.String"),
    (Item::MethodLineTables, "methodLineTables", "java.lang.String"),
    (Item::MethodNumber, "methodNumber", "int"),
    (Item::ExecutableUnitNumber, "executableUnitNumber", "int"),
    (Item::InvocationObject, "invocationObject", "java.lang.Object[]"),
];

pub fn kind_name(kind: Kind) -> &'static str {
    KINDS[kind as usize].1
}

pub fn kind_word(kind: Kind) -> &'static str {
    KINDS[kind as usize].2
}

pub fn item_name(item: Item) -> &'static str {
    ITEMS[item as usize].1
}

pub fn java_type(item: Item) -> &'static str {
    ITEMS[item as usize].2
}

/// The kind that a source or a script names, in any case.
pub fn kind(text: &str) -> Result<Kind, String> {
    let found = KINDS.iter().find(|(_, name, word)| name.eq_ignore_ascii_case(text) || word.eq_ignore_ascii_case(text));
    let known = || KINDS.map(|(_, name, _)| name).join(", ");
    found.map(|row| row.0).ok_or_else(|| format!("unknown fragment type `{}`; use {}", text.escape_debug(), known()))
}

/// The item of this name, if a fragment of this kind can have it.
pub fn item(text: &str, kind: Kind) -> Result<Item, String> {
    let offered = || ITEMS.iter().filter(|(item, ..)| kind.offers(*item));
    offered().find(|(_, name, _)| name.eq_ignore_ascii_case(text)).map(|row| row.0).ok_or_else(|| {
        let names: Vec<&str> = offered().filter(|row| row.0 != Item::InvocationObject).map(|row| row.1).collect();
        format!("{} fragments have no data `{}`; they have {}", kind_name(kind), text.escape_debug(), names.join(", "))
    })
}

#[test]
fn the_tables_are_in_the_order_of_their_enums() {
    assert!(KINDS.iter().enumerate().all(|(index, row)| row.0 as usize == index));
    assert!(ITEMS.iter().enumerate().all(|(index, row)| row.0 as usize == index));
}

//! Where HotSpot keeps its records and their fields. It exports that in two tables, for its debuggers.

use std::ffi::{CStr, CString, c_char};

use super::exported;

/// The address of an entry of the table of `Struct`s or of `Type`s.
struct Entry(&'static str, usize);

fn exported_number(name: String) -> Option<usize> {
    // SAFETY: each symbol that describes the tables is a 64-bit number or address.
    exported(&CString::new(name).ok()?).map(|symbol| unsafe { symbol.cast::<usize>().read() })
}

fn find(table: &'static str, types: &[&CStr], field: Option<&CStr>) -> Option<Entry> {
    let column = |name| exported_number(format!("gHotSpotVM{table}Entry{name}"));
    let (type_at, field_at) = (column("TypeNameOffset")?, column("FieldNameOffset"));
    let entries = (exported_number(format!("gHotSpotVM{table}s"))?..).step_by(column("ArrayStride")?);
    // SAFETY: the table is constant, and an entry with no type ends it. The others have names that end in NUL.
    unsafe {
        let word = |address: usize| (address as *const usize).read();
        let name = |address: usize| CStr::from_ptr(word(address) as *const c_char);
        let is_it =
            |entry: &usize| field_at.map(|at| name(entry + at)) == field && types.contains(&name(entry + type_at));
        entries.take_while(|entry| word(entry + type_at) != 0).find(is_it).map(|entry| Entry(table, entry))
    }
}

impl Entry {
    fn number(&self, column: &str) -> Option<usize> {
        let at = exported_number(format!("gHotSpotVM{}Entry{column}Offset", self.0))?;
        // SAFETY: the entry is the table's, and the columns that are asked for have 64 bits.
        Some(unsafe { ((self.1 + at) as *const usize).read() })
    }
}

pub(super) fn offset_of(types: &[&CStr], field: &CStr) -> Option<usize> {
    find("Struct", types, Some(field))?.number("Offset")
}

/// What a static field points to, if anything.
pub(super) fn static_pointer(owner: &CStr, field: &CStr) -> Option<usize> {
    let address = find("Struct", &[owner], Some(field))?.number("Address").filter(|&address| address != 0)?;
    // SAFETY: the field is the JVM's, and those that are asked for hold pointers.
    Some(unsafe { (address as *const usize).read() }).filter(|&pointer| pointer != 0)
}

/// The variable behind one of JDK 8's `-XX` switches.
pub(super) fn switch_of_jdk_8(name: &CStr) -> Option<*mut bool> {
    let (name_at, variable_at) = (offset_of(&[c"Flag"], c"_name")?, offset_of(&[c"Flag"], c"_addr")?);
    let flags = (static_pointer(c"Flag", c"flags")?..).step_by(find("Type", &[c"Flag"], None)?.number("Size")?);
    // SAFETY: the array is static, and a flag with no name ends it. The others have a name that ends in NUL.
    unsafe {
        let name_of = |flag: &usize| ((flag + name_at) as *const *const c_char).read();
        let flag = flags.take_while(|it| !name_of(it).is_null()).find(|it| CStr::from_ptr(name_of(it)) == name)?;
        Some(((flag + variable_at) as *const *mut bool).read())
    }
}

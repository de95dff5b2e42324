//! Where HotSpot keeps a field of one of its records. It exports that in `gHotSpotVMStructs`, for its debuggers.

use std::ffi::{CStr, c_char};

use super::exported;

pub(super) fn offset_of(types: &[&CStr], field: &CStr) -> Option<usize> {
    // SAFETY: each of these symbols is a 64-bit number or address. The table is constant, and an entry with no type
    // ends it; the others have two names that end in NUL, and an offset.
    unsafe {
        let value = |name| exported(name).map(|symbol| symbol.cast::<usize>().read());
        let type_at = value(c"gHotSpotVMStructEntryTypeNameOffset")?;
        let field_at = value(c"gHotSpotVMStructEntryFieldNameOffset")?;
        let offset_at = value(c"gHotSpotVMStructEntryOffsetOffset")?;
        let entries = (value(c"gHotSpotVMStructs")?..).step_by(value(c"gHotSpotVMStructEntryArrayStride")?);
        let word = |address: usize| (address as *const usize).read();
        let name = |address: usize| CStr::from_ptr(word(address) as *const c_char);
        let mut entries = entries.take_while(|entry| word(entry + type_at) != 0);
        let entry = entries.find(|entry| name(entry + field_at) == field && types.contains(&name(entry + type_at)))?;
        Some(word(entry + offset_at))
    }
}

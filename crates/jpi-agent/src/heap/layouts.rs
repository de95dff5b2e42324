//! Learns how this JVM lays out arrays, by measuring a few.

use super::table::Layout;
use crate::jvm::{Jni, Result};

/// The first letters of the element types' descriptors.
const ELEMENTS: &[u8] = b"ZBCSIJFDL";
/// HotSpot aligns objects to at most so many bytes.
const MOST_ALIGNMENT: i32 = 256;

pub struct Layouts(Vec<Layout>);

impl Layouts {
    pub fn measure(jni: Jni<'_>) -> Result<Layouts> {
        ELEMENTS.iter().map(|&element| measure(jni, element)).collect::<Result<_>>().map(Layouts)
    }

    /// `element` is the second letter of the array's class name.
    pub fn of_array(&self, element: u8) -> Layout {
        self.0[ELEMENTS.iter().position(|&known| known == element).unwrap_or(ELEMENTS.len() - 1)]
    }
}

fn measure(jni: Jni<'_>, element: u8) -> Result<Layout> {
    let size = |length| jni.with_frame(4, |jni| jni.size_of(jni.new_array(element, length)?)).flatten();
    let empty = size(0)?;
    let element_bytes = (size(MOST_ALIGNMENT)? - empty) / i64::from(MOST_ALIGNMENT);
    let mut free_elements = 0;
    while size(free_elements + 1)? == empty {
        free_elements += 1;
    }
    Ok(Layout::array(empty - i64::from(free_elements) * element_bytes, element_bytes, size(free_elements + 1)? - empty))
}

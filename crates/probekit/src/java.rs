//! The Java source that a `.probe` file stands for, laid out as Eclipse's compiler does, so that code which names
//! `X_probe.Probe_0` goes on working.

use jpi_instrument::probekit::{Item, Kind};

use crate::names;
use crate::source::{Placed, Source, SourceFragment, SourceProbe};

/// A method that is never called. It has `javac` check and resolve the static field's type.
pub const STATIC_FIELD_WITNESS: &str = "$newStaticField";

#[derive(Default)]
pub struct Java {
    pub text: String,
    /// For each of its lines, the line of the `.probe` file.
    pub origins: Vec<usize>,
}

pub fn probe_class(number: usize) -> String {
    format!("Probe_{number}")
}

pub fn method_name(kind: Kind) -> String {
    format!("_{}", names::kind_name(kind))
}

/// The variable that holds the invocation object in this fragment.
pub fn invocation_object<'a>(probe: &'a SourceProbe, fragment: &SourceFragment) -> Option<&'a Placed> {
    probe.invocation_object.as_ref().filter(|_| fragment.kind.offers(Item::InvocationObject))
}

impl Java {
    pub fn generate(outer_class: &str, source: &Source) -> Java {
        let mut java = Java::default();
        for import in source.probes.iter().flat_map(|probe| &probe.imports) {
            java.line(import.line, &format!("import {};", import.text.trim_end_matches(';')));
        }
        java.line(1, &format!("class {outer_class} {{"));
        java.lines(&source.shared_scope);
        for (number, probe) in source.probes.iter().enumerate() {
            java.line(probe.line, &format!("public static class {} {{", probe_class(number)));
            java.lines(&probe.class_scope);
            if let Some(Placed { text: class, line }) = &probe.static_field {
                java.line(*line, &format!("static {class} {STATIC_FIELD_WITNESS}() {{ return new {class}(); }}"));
            }
            probe.fragments.iter().for_each(|fragment| java.fragment(probe, fragment));
            java.close("}");
        }
        java.close("}");
        java
    }

    fn fragment(&mut self, probe: &SourceProbe, fragment: &SourceFragment) {
        self.line(fragment.line, &format!("public static void {}(", method_name(fragment.kind)));
        let mut separator = "";
        for (item, name) in &fragment.data {
            let declared = probe.static_field.as_ref().map_or("java.lang.Object", |class| &class.text);
            let class = if *item == Item::StaticField { declared } else { names::java_type(*item) };
            self.line(name.line, &format!("{separator}{class} {}", name.text));
            separator = ", ";
        }
        let Some(Placed { text: name, line }) = invocation_object(probe, fragment) else {
            self.close(") {");
            self.lines(&fragment.code);
            return self.close("}");
        };
        self.line(*line, &format!("{separator}java.lang.Object[] $invocation) {{"));
        self.line(*line, &format!("java.lang.Object {name} = $invocation[0]; try {{"));
        self.lines(&fragment.code);
        self.close(&format!("}} finally {{ $invocation[0] = {name}; }} }}"));
    }

    fn line(&mut self, origin: usize, text: &str) {
        self.text.extend([text, "\n"]);
        self.origins.push(origin);
    }

    fn lines(&mut self, lines: &[Placed]) {
        lines.iter().for_each(|placed| self.line(placed.line, &placed.text));
    }

    /// An error here is one of the code before it.
    fn close(&mut self, text: &str) {
        self.line(self.origins.last().copied().unwrap_or(1), text);
    }
}

//! What a Probekit probe is to the splicer: static methods to call, when to call them, and what to pass.

/// When a fragment runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Entry,
    Exit,
    Catch,
    BeforeCall,
    AfterCall,
    StaticInitializer,
    ExecutableUnit,
}

/// A datum that a fragment asks for. They are passed in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Item {
    ReturnedObject,
    ExceptionObject,
    ClassName,
    MethodName,
    MethodSig,
    ThisObject,
    Args,
    IsFinally,
    StaticField,
    ClassSourceFile,
    MethodNames,
    MethodLineTables,
    MethodNumber,
    ExecutableUnitNumber,
    /// An array of one object, shared by a probe's fragments during one call.
    InvocationObject,
}

impl Kind {
    /// Whether it runs in the caller of the methods that its probe targets.
    pub fn is_at_call_site(self) -> bool {
        matches!(self, Kind::BeforeCall | Kind::AfterCall)
    }

    pub fn offers(self, item: Item) -> bool {
        use Item::*;
        match item {
            ReturnedObject => matches!(self, Kind::Exit | Kind::AfterCall),
            ExceptionObject => matches!(self, Kind::Exit | Kind::AfterCall | Kind::Catch),
            ClassName | MethodName | MethodSig => true,
            ThisObject | Args | InvocationObject => self != Kind::StaticInitializer,
            IsFinally => self == Kind::Catch,
            StaticField | ClassSourceFile | MethodNames | MethodLineTables | MethodNumber => !self.is_at_call_site(),
            ExecutableUnitNumber => matches!(self, Kind::Catch | Kind::ExecutableUnit),
        }
    }
}

/// A static method that returns nothing.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fragment {
    pub kind: Kind,
    /// In internal form.
    pub class: String,
    pub method: String,
    /// In order, each once, and each one that `kind` offers.
    pub items: Vec<Item>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Probe {
    pub fragments: Vec<Fragment>,
    /// The class, in internal form, of which each probed class gets an instance.
    pub static_field: Option<String>,
}

impl Probe {
    pub fn is_at_call_site(&self) -> bool {
        self.fragments.iter().any(|fragment| fragment.kind.is_at_call_site())
    }

    pub fn descriptor(&self, fragment: &Fragment) -> String {
        use Item::*;
        let static_field = format!("L{};", self.static_field.as_deref().unwrap_or("java/lang/Object"));
        let parameters = fragment.items.iter().map(|item| match item {
            ReturnedObject | ThisObject => "Ljava/lang/Object;",
            ExceptionObject => "Ljava/lang/Throwable;",
            ClassName | MethodName | MethodSig | ClassSourceFile | MethodNames | MethodLineTables => {
                "Ljava/lang/String;"
            }
            Args | InvocationObject => "[Ljava/lang/Object;",
            IsFinally => "Z",
            StaticField => &static_field,
            MethodNumber | ExecutableUnitNumber => "I",
        });
        format!("({})V", parameters.collect::<String>())
    }

    pub(super) fn has(&self, kind: Kind) -> bool {
        self.fragments.iter().any(|fragment| fragment.kind == kind)
    }

    pub(super) fn wants(&self, item: Item) -> bool {
        self.fragments.iter().any(|fragment| fragment.items.contains(&item))
    }
}

//! The commands, each with its tag and its fields in wire order.

use super::WireError;
use super::field::Field;

/// A request, a reply or an event.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Command {
    /// A client numbers its requests, and a reply repeats the number. The four login commands have none.
    pub context: u32,
    pub body: Body,
}

const LAST_TAG_WITHOUT_CONTEXT: u32 = 4;

impl Field for Command {
    fn put(&self, out: &mut Vec<u8>) {
        self.body.tag().put(out);
        if self.body.tag() > LAST_TAG_WITHOUT_CONTEXT {
            self.context.put(out);
        }
        self.body.put_fields(out);
    }

    fn take(bytes: &mut &[u8]) -> Result<Self, WireError> {
        let tag = u32::take(bytes)?;
        let context = if tag > LAST_TAG_WITHOUT_CONTEXT { u32::take(bytes)? } else { 0 };
        Ok(Command { context, body: Body::take_fields(tag, bytes)? })
    }
}

macro_rules! records {
    ($($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty),* $(,)? })*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Default, PartialEq, Eq)]
        pub struct $name { $($(#[$field_doc])* pub $field: $type),* }

        impl Field for $name {
            fn put(&self, out: &mut Vec<u8>) {
                $(self.$field.put(out);)*
            }

            fn take(bytes: &mut &[u8]) -> Result<Self, WireError> {
                Ok($name { $($field: Field::take(bytes)?),* })
            }
        }
    )*};
}

records! {
    /// How commands name an agent.
    AgentId { pid: u32, name: String }
    AgentDetails { pid: u32, process_uuid: String, name: String, uuid: String, kind: String }
    Property { name: String, kind: String, value: String }
    Launch {
        console_ip: u32,
        /// 0 for no console.
        console_port: u32,
        executable: String,
        /// One string; see [`split_arguments`](super::split_arguments).
        arguments: String,
        directory: String,
        /// Each is `NAME=value`.
        environment: Vec<String>,
        /// The agents whose start the client wants to hear of.
        agents: Vec<String>,
    }
}

impl AgentDetails {
    pub fn id(&self) -> AgentId {
        AgentId { pid: self.pid, name: self.name.clone() }
    }
}

macro_rules! commands {
    ($($(#[$doc:meta])* $tag:literal $name:ident $({ $($field:ident: $type:ty),* })?,)*) => {
        /// What a command says. `Authenticate` holds a password, so log [`Body::tag`] rather than this.
        #[derive(Debug, Clone, PartialEq, Eq)]
        pub enum Body { $($(#[$doc])* $name $({ $($field: $type),* })?),* }

        impl Body {
            pub fn tag(&self) -> u32 {
                match self { $(Body::$name { .. } => $tag),* }
            }

            fn put_fields(&self, out: &mut Vec<u8>) {
                match self { $(Body::$name $({ $($field),* })? => { $($($field.put(out);)*)? })* }
            }

            fn take_fields(tag: u32, bytes: &mut &[u8]) -> Result<Body, WireError> {
                match tag {
                    $($tag => Ok(Body::$name $({ $($field: Field::take(bytes)?),* })?),)*
                    _ => Err(WireError::UnknownTag(tag)),
                }
            }
        }
    };
}

commands! {
    0x01 Authenticate { user: String, password: String },
    0x02 AuthenticationFailed { ticket: u32 },
    /// Also the server's greeting.
    0x03 AuthenticationSuccessful { key: String },
    /// The greeting of a server that wants TLS on `port`. A `flag` of 1 asks for a password.
    0x04 ServerSecurityInfo { flag: u32, port: u32 },
    0x10 LaunchProcess { launch: Launch },
    0x11 QueryProcessList,
    0x12 QueryAgentList { pid: u32 },
    0x13 RegisterAgentInterest { agent: AgentId },
    0x14 AttachToAgent { agent: AgentId },
    0x15 DetachFromAgent { agent: AgentId },
    0x16 StartMonitoringRemote { agent: AgentId, ip: u32, port: u32 },
    0x17 StartMonitoringLocal { agent: AgentId, file: String },
    0x18 StopMonitor { agent: AgentId },
    0x19 SetNvPair { agent: AgentId, kind: String, name: String, value: String },
    0x1a Custom { agent: AgentId, text: String },
    0x1b KillProcess { pid: u32 },
    0x1c QueryAgentDetails { agent: AgentId },
    0x1d BinaryCustom { agent: AgentId, bytes: Box<[u8]> },
    0x1e GetPropertyList { name: String, kind: String, agent_uuid: String },
    /// `operation` is 1 to get, 2 to put and 3 to delete.
    0x1f ManageFile { operation: u32, file: String },
    0x20 ProcessLaunched { pid: u32, uuid: String, executable: String, arguments: String, environment: Vec<String> },
    0x21 ProcessList { pids: Vec<u32> },
    0x22 AgentList { pid: u32, process_name: String, agents: Vec<String> },
    0x23 AgentActive { details: AgentDetails },
    0x24 AgentInactive { details: AgentDetails },
    0x25 Error { agent: AgentId, severity: u32, id: String, text: String },
    0x28 AgentDetails { details: AgentDetails },
    0x29 ProcessExited { pid: u32 },
    0x2a PropertyList { properties: Vec<Property> },
    0x2b AgentQueryState { agent: AgentId },
    0x2c AgentAttached { agent: AgentId },
    0x2d AgentDetached { agent: AgentId },
    /// Where the file server listens.
    0x70 ResourceLocation { port: u32, job_key: String },
    0xff Shutdown,
}

impl Body {
    /// An `Error` of the severity that the workbench shows as one.
    pub fn error(agent: AgentId, id: &str, text: impl Into<String>) -> Body {
        Body::Error { agent, severity: 3, id: id.to_owned(), text: text.into() }
    }

    pub fn with_context(self, context: u32) -> Command {
        Command { context, body: self }
    }
}

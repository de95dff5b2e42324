//! The Agent Controller, its client, and the agent's link to it.

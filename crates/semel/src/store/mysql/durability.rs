//! The settings that would let a commit be lost, and that can change while a server runs.

/// Each has the condition that it is set so, and what to tell a person.
const UNSAFE_SETTINGS: [(&str, &str); 3] = [
    (
        "CONCAT(@@read_only) NOT IN ('0', 'OFF')",
        "read_only is on, as on a replica; connect to the primary",
    ),
    (
        "@@innodb_flush_log_at_trx_commit NOT IN (1, 3)",
        "innodb_flush_log_at_trx_commit is not 1, so a commit could be lost; set it to 1",
    ),
    // After a crash, the server rolls back what its binary log lacks.
    (
        "@@log_bin AND @@sync_binlog <> 1",
        "sync_binlog is not 1, so a commit could be lost; set it to 1",
    ),
];

/// Gives the condition that any of the settings is unsafe.
pub(super) fn is_unsafe() -> String {
    UNSAFE_SETTINGS.map(|(condition, _)| condition).join(" OR ")
}

/// Gives the statements of a procedure that raise an error for the first unsafe setting.
pub(super) fn refusals() -> String {
    let refusal = |(condition, message)| {
        format!(
            "IF {condition} THEN\n        SIGNAL SQLSTATE 'SE100' SET MESSAGE_TEXT = '{message}';\n    END IF;"
        )
    };
    UNSAFE_SETTINGS.map(refusal).join("\n    ")
}

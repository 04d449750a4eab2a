//! SQL with its parameters, which travel apart from it.

use futures_util::TryStreamExt;
use semel_core::Id;
use semel_core::time::Moment;
use sqlx::mysql::{MySqlArguments, MySqlQueryResult, MySqlRow};
use sqlx::{Arguments, AssertSqlSafe, Either, Executor, MySqlConnection, query_with, raw_sql};

use super::literal::Literal;
use crate::store::write::Write;

macro_rules! now_micros {
    () => {
        "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))"
    };
}

/// These are the server's clock in microseconds and in milliseconds, as it was when the statement began.
pub(super) const NOW_MICROS: &str = now_micros!();
pub(super) const NOW: &str = concat!(now_micros!(), " DIV 1000");

pub(super) struct Statement {
    sql: String,
    /// A script has none, and is not prepared.
    parameters: Option<Vec<Parameter>>,
    /// An error can leave the script's transaction open.
    pub(super) opens_transaction: bool,
    /// It has a write that [is trusting](Write::is_trusting).
    pub(super) is_trusting: bool,
}

/// Text is sent as bytes, so that no collation has a say in comparing it.
pub(super) enum Parameter {
    Number(Option<i64>),
    Bytes(Option<Vec<u8>>),
}

#[derive(Default)]
pub(super) struct Output {
    pub(super) rows: Vec<MySqlRow>,
    /// This is the greatest `LAST_INSERT_ID` that the server has reported, or 0.
    pub(super) insert_id: u64,
}

impl Statement {
    pub(super) fn new(sql: impl Into<String>) -> Self {
        Self { parameters: Some(Vec::new()), ..Self::script(sql) }
    }

    /// A script may have several statements, and gives the rows of all.
    pub(super) fn script(sql: impl Into<String>) -> Self {
        Self { sql: sql.into(), parameters: None, opens_transaction: false, is_trusting: false }
    }

    /// This script begins a transaction and commits it.
    pub(super) fn transaction(sql: String) -> Self {
        Self { opens_transaction: true, ..Self::script(sql) }
    }

    /// Says which writes the statement makes.
    pub(super) fn writing(self, writes: &[&Write]) -> Self {
        Self { is_trusting: writes.iter().any(|it| it.is_trusting()), ..self }
    }

    pub(super) fn push(mut self, sql: &str) -> Self {
        self.sql.push_str(sql);
        self
    }

    /// Gives the next `?` its value.
    pub(super) fn bind(mut self, value: impl Into<Parameter>) -> Self {
        self.parameters.get_or_insert_default().push(value.into());
        self
    }

    /// Adds a condition with one `?`, if there is a value for that.
    pub(super) fn and(self, condition: &str, value: Option<impl Into<Parameter>>) -> Self {
        match value {
            Some(value) => self.push(" AND ").push(condition).bind(value),
            None => self,
        }
    }

    /// Adds a list of ids in brackets. It is padded to a power of two, so that a session prepares few statements.
    pub(super) fn list(self, ids: &[Id]) -> Self {
        let count = ids.len().next_power_of_two();
        let list = self.push(&format!("(?{})", ",?".repeat(count - 1)));
        ids.iter().cycle().take(count).fold(list, |list, id| list.bind(*id))
    }

    /// Gives about how many bytes it takes to send the parameters.
    pub(super) fn size(&self) -> usize {
        let size = |it: &Parameter| match it {
            Parameter::Bytes(Some(bytes)) => bytes.len(),
            _ => 8,
        };
        self.parameters.iter().flatten().map(size).sum()
    }

    pub(super) async fn run(&self, db: &mut MySqlConnection) -> sqlx::Result<Output> {
        let sql = AssertSqlSafe(self.sql.as_str());
        let results = match &self.parameters {
            Some(parameters) => db.fetch_many(query_with(sql, arguments(parameters)?)),
            None => db.fetch_many(raw_sql(sql)),
        };
        let add = async |mut output: Output, result: Either<MySqlQueryResult, MySqlRow>| {
            match result {
                Either::Left(done) => {
                    output.insert_id = output.insert_id.max(done.last_insert_id())
                }
                Either::Right(row) => output.rows.push(row),
            }
            Ok(output)
        };
        results.try_fold(Output::default(), add).await
    }
}

fn arguments(parameters: &[Parameter]) -> sqlx::Result<MySqlArguments> {
    let mut arguments = MySqlArguments::default();
    for parameter in parameters {
        let added = match parameter {
            Parameter::Number(number) => arguments.add(number),
            Parameter::Bytes(bytes) => arguments.add(bytes),
        };
        added.map_err(sqlx::Error::Encode)?;
    }
    Ok(arguments)
}

impl From<Literal<'_>> for Parameter {
    fn from(value: Literal<'_>) -> Self {
        match value {
            Literal::Number(number) => Self::Number(number),
            Literal::Bytes(bytes) => Self::Bytes(bytes.map(Vec::from)),
        }
    }
}

impl From<i64> for Parameter {
    fn from(number: i64) -> Self {
        Self::Number(Some(number))
    }
}

/// A limit has to fit a procedure's `INT`.
impl From<u32> for Parameter {
    fn from(limit: u32) -> Self {
        Self::from(limit as usize)
    }
}

impl From<usize> for Parameter {
    fn from(limit: usize) -> Self {
        Self::from(i64::from(i32::try_from(limit).unwrap_or(i32::MAX)))
    }
}

impl From<Moment> for Parameter {
    fn from(time: Moment) -> Self {
        Self::from(time.unix_millis())
    }
}

impl From<Vec<u8>> for Parameter {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Bytes(Some(bytes))
    }
}

impl From<&str> for Parameter {
    fn from(text: &str) -> Self {
        Self::Bytes(Some(text.into()))
    }
}

impl From<Id> for Parameter {
    fn from(id: Id) -> Self {
        Self::Bytes(Some(id.0.into()))
    }
}

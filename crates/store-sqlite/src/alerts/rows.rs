//! The statements on rules, matches and deliveries.

use mcpd_alerts::store::{Occasion, Rule, RuleKey, Subject, Tx};
use mcpd_model::{AlertDelivery, Json, ProjectName, Timestamp};
use mcpd_telemetry::Result;
use rusqlite::{Connection, Params};

use crate::fault;
use crate::sql::{Columns, Sql};

/// One transaction.
pub(super) struct Rows<'a>(pub &'a Connection);

impl Rows<'_> {
    fn change(&self, sql: &str, params: impl Params) -> Result<()> {
        Ok(self.0.run(sql, params).map(drop)?)
    }
}

fn rule(row: &mut Columns) -> fault::Result<Rule> {
    let (key, mut rule): (i64, Rule) = (row.take()?, row.json()?);
    rule.key = RuleKey(key);
    Ok(rule)
}

fn occasion(row: &mut Columns) -> fault::Result<Occasion> {
    Ok(Occasion { retries: row.take()?, asked: row.take()? })
}

impl Tx for Rows<'_> {
    fn rule_keys(&self) -> Result<Vec<RuleKey>> {
        Ok(self.0.rows("SELECT key FROM rules", [], |row| row.take().map(RuleKey))?)
    }

    fn rule(&self, key: RuleKey) -> Result<Option<Rule>> {
        Ok(self.0.row("SELECT key, state FROM rules WHERE key = ?", [key.0], rule)?)
    }

    fn rule_named(&self, project: &ProjectName, id: &str) -> Result<Option<Rule>> {
        Ok(self.0.row("SELECT key, state FROM rules WHERE project = ? AND id = ?", [project.as_str(), id], rule)?)
    }

    fn rules(&self, project: &ProjectName) -> Result<Vec<Rule>> {
        Ok(self.0.rows("SELECT key, state FROM rules WHERE project = ? ORDER BY id", [project.as_str()], rule)?)
    }

    fn put_rule(&self, rule: &Rule) -> Result<RuleKey> {
        let sql = "INSERT INTO rules (project, id, state) VALUES (?, ?, ?) \
                   ON CONFLICT DO UPDATE SET state = excluded.state RETURNING key";
        let key = self.0.value(sql, (rule.project.as_str(), &rule.id, Json::of(rule).text()))?;
        Ok(RuleKey(key.ok_or_else(|| fault::Fault::corrupt("a rule has no key"))?))
    }

    fn delete_rule(&self, key: RuleKey) -> Result<()> {
        self.delete_matches(key)?;
        self.change("DELETE FROM deliveries WHERE rule = ?", [key.0])?;
        self.change("DELETE FROM rules WHERE key = ?", [key.0])
    }

    fn occasion(&self, rule: RuleKey, subject: Subject) -> Result<Option<Occasion>> {
        let sql = "SELECT retries, asked FROM matches WHERE rule = ? AND subject = ?";
        Ok(self.0.row(sql, (rule.0, subject), occasion)?)
    }

    fn open_matches(&self, rule: RuleKey) -> Result<Vec<(Subject, Occasion)>> {
        let sql = "SELECT subject, retries, asked FROM matches INDEXED BY matches_by_place \
                   WHERE rule = ? AND place IS NULL";
        Ok(self.0.rows(sql, [rule.0], |row| Ok((row.take()?, occasion(row)?)))?)
    }

    fn put_match(&self, rule: RuleKey, subject: Subject, occasion: Occasion, place: Option<i64>) -> Result<()> {
        let sql = "REPLACE INTO matches (rule, subject, retries, asked, place) VALUES (?, ?, ?, ?, ?)";
        self.change(sql, (rule.0, subject, occasion.retries, occasion.asked, place))
    }

    fn delete_match(&self, rule: RuleKey, subject: Subject) -> Result<()> {
        self.change("DELETE FROM matches WHERE rule = ? AND subject = ?", (rule.0, subject))
    }

    fn delete_matches_up_to(&self, rule: RuleKey, place: i64) -> Result<()> {
        self.change("DELETE FROM matches INDEXED BY matches_by_place WHERE rule = ? AND place <= ?", [rule.0, place])
    }

    fn delete_matches(&self, rule: RuleKey) -> Result<()> {
        self.change("DELETE FROM matches WHERE rule = ?", [rule.0])
    }

    fn deliveries(&self, rule: RuleKey, limit: usize) -> Result<Vec<AlertDelivery>> {
        let sql = "SELECT state FROM deliveries WHERE rule = ? ORDER BY key DESC LIMIT ?";
        Ok(self.0.rows(sql, [rule.0, limit.try_into().unwrap_or(i64::MAX)], |row| row.json())?)
    }

    fn pending(&self, rule: RuleKey) -> Result<Vec<AlertDelivery>> {
        let sql = "SELECT state FROM deliveries WHERE rule = ? AND due IS NOT NULL ORDER BY due, key";
        Ok(self.0.rows(sql, [rule.0], |row| row.json())?)
    }

    fn put_delivery(&self, rule: RuleKey, delivery: &AlertDelivery) -> Result<()> {
        let sql = "INSERT INTO deliveries (rule, id, due, state) VALUES (?, ?, ?, ?) \
                   ON CONFLICT DO UPDATE SET due = excluded.due, state = excluded.state";
        let due = delivery.next_attempt_at.map(Timestamp::nanos);
        self.change(sql, (rule.0, &delivery.id, due, Json::of(delivery).text()))
    }

    fn trim_deliveries(&self, rule: RuleKey, keep: usize) -> Result<()> {
        let sql = "DELETE FROM deliveries WHERE key IN (\
                   SELECT key FROM deliveries WHERE rule = ? AND due IS NULL ORDER BY key DESC LIMIT -1 OFFSET ?)";
        self.change(sql, (rule.0, keep))
    }
}

//! Points in time, and the `--since` values that select them.

use std::fmt;
use std::str::FromStr;

use chrono::{DateTime, NaiveDate, SecondsFormat, Utc};
use serde::{Deserialize, Serialize};

pub const DAY: i64 = 24 * 60 * 60;
const END_OF_YEAR_9999: i64 = 253_402_300_799;

/// Seconds since the epoch, written as RFC 3339 in UTC.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(i64);

impl Timestamp {
    /// Clamps the time to the years 1970 to 9999, since a commit can claim any date at all.
    pub fn from_seconds(seconds: i64) -> Self {
        Self(seconds.clamp(0, END_OF_YEAR_9999))
    }

    pub fn seconds(self) -> i64 {
        self.0
    }

    pub fn seconds_after(self, earlier: Self) -> i64 {
        self.0 - earlier.0
    }

    pub fn date(self) -> String {
        self.utc().date_naive().to_string()
    }

    fn utc(self) -> DateTime<Utc> {
        DateTime::from_timestamp(self.0, 0).unwrap_or_default()
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.utc().to_rfc3339_opts(SecondsFormat::Secs, true))
    }
}

impl FromStr for Timestamp {
    type Err = chrono::ParseError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse::<DateTime<chrono::FixedOffset>>().map(|time| Self::from_seconds(time.timestamp()))
    }
}

super::string_in_json!(Timestamp);

/// A time is written as RFC 3339 in JSON, and as a number in the cache.
impl Serialize for Timestamp {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() { serializer.collect_str(self) } else { self.0.serialize(serializer) }
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
        } else {
            i64::deserialize(deserializer).map(Self::from_seconds)
        }
    }
}

/// A lower bound on time: an age, a date, or none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Since {
    All,
    Age { seconds: i64 },
    Date(Timestamp),
}

impl Since {
    /// The earliest time selected, with ages measured back from `latest`.
    pub fn cutoff(self, latest: Timestamp) -> Timestamp {
        match self {
            Self::All => Timestamp::default(),
            Self::Age { seconds } => Timestamp::from_seconds(latest.0.saturating_sub(seconds)),
            Self::Date(date) => date,
        }
    }
}

impl FromStr for Since {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text == "all" {
            return Ok(Self::All);
        }
        if let Ok(date) = text.parse::<NaiveDate>()
            && let Some(midnight) = date.and_hms_opt(0, 0, 0)
        {
            return Ok(Self::Date(Timestamp::from_seconds(midnight.and_utc().timestamp())));
        }
        if let Ok(time) = text.parse() {
            return Ok(Self::Date(time));
        }
        match parse_age(text) {
            Some(seconds) => Ok(Self::Age { seconds }),
            None => Err("expected an age (24h, 30d, \"2 weeks ago\"), a date (2026-01-31) or \"all\"".into()),
        }
    }
}

fn parse_age(text: &str) -> Option<i64> {
    let (count, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
    let unit = match unit.trim_end_matches("ago").trim_matches([' ', '.']) {
        "s" | "second" | "seconds" => 1,
        "m" | "minute" | "minutes" => 60,
        "h" | "hour" | "hours" => 3600,
        "d" | "day" | "days" => DAY,
        "w" | "week" | "weeks" => 7 * DAY,
        "month" | "months" => 30 * DAY,
        "y" | "year" | "years" => 365 * DAY,
        _ => return None,
    };
    count.parse::<i64>().ok()?.checked_mul(unit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn since_accepts_ages_and_dates() {
        let latest = Timestamp::from_seconds(100 * DAY);
        let cutoff = |text: &str| text.parse::<Since>().map(|since| since.cutoff(latest).seconds() / DAY).ok();
        assert_eq!(cutoff("30d"), Some(70));
        assert_eq!(cutoff("2 weeks ago"), Some(86));
        assert_eq!(cutoff("2.weeks.ago"), Some(86));
        assert_eq!(cutoff("1970-01-11"), Some(10));
        assert_eq!(cutoff("1970-01-11T00:00:00Z"), Some(10));
        assert_eq!(cutoff("1970-01-11T02:00:00+0200"), Some(10));
        assert_eq!(cutoff("all"), Some(0));
        for wrong in ["", "30", "d", "-1d", "soon", "99999999999999999999d"] {
            assert_eq!(cutoff(wrong), None, "{wrong}");
        }
    }
}

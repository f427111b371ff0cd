//! The APIs that a model can be behind.

use serde::{Deserialize, Serialize};

/// The protocol that a model's server speaks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Api {
    /// OpenAI's Chat Completions, which most other vendors and local servers speak too.
    OpenAi,
    /// Anthropic's Messages.
    Anthropic,
    /// Google's Gemini API.
    Gemini,
}

impl Api {
    /// The API of the vendor that gives its models such names.
    pub(super) fn of_model(name: &str) -> Option<Self> {
        let is_o_series = matches!(name.as_bytes(), [b'o', b'0'..=b'9', ..]);
        if name.starts_with("claude") {
            Some(Self::Anthropic)
        } else if name.starts_with("gemini") {
            Some(Self::Gemini)
        } else if name.starts_with("gpt-") || name.starts_with("chatgpt-") || is_o_series {
            Some(Self::OpenAi)
        } else {
            None
        }
    }

    pub(super) fn vendor_url(self) -> &'static str {
        match self {
            Self::OpenAi => "https://api.openai.com/v1/",
            Self::Anthropic => "https://api.anthropic.com/v1/",
            Self::Gemini => "https://generativelanguage.googleapis.com/v1beta/",
        }
    }

    pub(super) fn key_variable(self) -> &'static str {
        match self {
            Self::OpenAi => "OPENAI_API_KEY",
            Self::Anthropic => "ANTHROPIC_API_KEY",
            Self::Gemini => "GEMINI_API_KEY",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_vendors_own_names_choose_its_api() {
        for (name, api) in [
            ("claude-sonnet-4-5", Some(Api::Anthropic)),
            ("gemini-2.5-pro", Some(Api::Gemini)),
            ("gpt-5", Some(Api::OpenAi)),
            ("o3", Some(Api::OpenAi)),
            ("olmo", None),
            ("anthropic/claude-sonnet-4.5", None),
        ] {
            assert_eq!(Api::of_model(name), api, "{name}");
        }
    }

    #[test]
    fn the_words_are_the_vendors_names() {
        let words = serde_json::json!([Api::OpenAi, Api::Anthropic, Api::Gemini]);
        assert_eq!(words, serde_json::json!(["openai", "anthropic", "gemini"]));
    }
}

//! An editor's prompt as the text that the lead gets.

use agent_client_protocol::v1::schema::{ContentBlock, EmbeddedResourceResource};
use anyhow::Result;
use serde::Deserialize;

use super::{editor::fenced, invalid};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Prompt {
    pub session_id: String,
    prompt: Vec<ContentBlock>,
}

impl Prompt {
    /// A resource is named where the user has mentioned it, and its content comes at the end.
    pub fn text(&self) -> Result<String> {
        let mut text = String::new();
        let mut attached = String::new();
        let mut follows_text = false;
        for block in &self.prompt {
            match block {
                ContentBlock::Text(block) => {
                    if follows_text && !text.ends_with(char::is_whitespace) {
                        text.push('\n');
                    }
                    text.push_str(&block.text);
                }
                ContentBlock::ResourceLink(link) => {
                    text.push_str(&format!("[{}]({})", link.name, link.uri));
                }
                ContentBlock::Resource(embedded) => {
                    let EmbeddedResourceResource::TextResourceContents(file) = &embedded.resource
                    else {
                        return Err(unsupported("a binary file"));
                    };
                    text.push_str(&format!("<{}>", file.uri));
                    attached.push_str(&format!(
                        "\n\n<{}> has:\n{}",
                        file.uri,
                        fenced("", &file.text)
                    ));
                }
                ContentBlock::Image(_) => return Err(unsupported("an image")),
                ContentBlock::Audio(_) => return Err(unsupported("audio")),
                _ => return Err(unsupported("this kind of content")),
            }
            follows_text = matches!(block, ContentBlock::Text(_));
        }
        if text.trim().is_empty() {
            return Err(invalid("the prompt is empty"));
        }
        Ok(text + &attached)
    }
}

fn unsupported(what: &str) -> anyhow::Error {
    invalid(format!(
        "teamwake cannot pass on {what}, so nothing was sent; give a file's path instead"
    ))
}

//! One request to a model, and its stream.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicUsize, Ordering},
};

use futures::StreamExt;
use genai::{
    ModelIden, ServiceTarget,
    adapter::AdapterKind,
    chat::{ChatOptions, ChatRequest, ChatStream, ChatStreamEvent, ReasoningEffort, StreamEnd},
    resolver::{AuthData, Endpoint},
};
use tracing::{Dispatch, instrument::WithSubscriber, subscriber::NoSubscriber};

use super::{
    Api, ModelAgent,
    agent::{Key, Prices},
    failure::{Failure, classify},
    http,
    redact::Redactor,
};
use crate::{
    domain::{Progress, Usage},
    provider::{ProviderError, Turn},
};

/// The most bytes in one stream, framing included.
const STREAM_BYTES: usize = 128 << 20;
/// genai sends a key in any case.
const NO_KEY: &str = "none";

/// One model on its server.
pub(super) struct Client {
    pub api: Api,
    pub secrets: Redactor,
    genai: genai::Client,
    target: ServiceTarget,
    options: ChatOptions,
    prices: Prices,
}

/// What genai's events do not tell of a stream.
#[derive(Default)]
struct Frames {
    bytes: AtomicUsize,
    has_reasoning_content: AtomicBool,
}

impl Client {
    pub fn new(agent: &ModelAgent, model: &str, turn: &Turn) -> Result<Self, String> {
        let api = agent.api_for(model)?;
        let url = http::base_url(agent.base_url.as_deref().unwrap_or(api.vendor_url()))?;
        let key = key(agent, api)?;
        let secrets = Redactor::new([
            ("KEY", key.as_str()),
            ("QUERY", url.query().unwrap_or_default()),
            ("PASSWORD", url.password().unwrap_or_default()),
        ]);
        let genai = genai::Client::builder().with_reqwest(http::client(&url)?).build();
        let genai = genai.map_err(|error| error.to_string())?;
        let adapter = match api {
            Api::OpenAi => AdapterKind::OpenAI,
            Api::Anthropic => AdapterKind::Anthropic,
            Api::Gemini => AdapterKind::Gemini,
        };
        let target = ServiceTarget {
            endpoint: Endpoint::from_owned(url.as_str()),
            auth: AuthData::Key(key),
            model: ModelIden::new(adapter, model),
        };
        let options = options(agent, api, turn);
        Ok(Self { api, secrets, genai, target, options, prices: agent.prices })
    }

    /// Sends a request, and reports its text as it comes and then its usage.
    ///
    /// Cancel-safe: dropping it closes the connection.
    pub async fn send(
        &self,
        request: ChatRequest,
        turn: &Turn,
    ) -> Result<(StreamEnd, Usage), Failure> {
        let frames = Arc::new(Frames::default());
        let seen = frames.clone();
        let options = self.options.clone().with_raw_frame_fn(move |_, frame| {
            seen.bytes.fetch_add(frame.data.len(), Ordering::Relaxed);
            if frame.data.contains(r#""reasoning_content""#) {
                seen.has_reasoning_content.store(true, Ordering::Relaxed);
            }
        });
        let opened = self.genai.exec_chat_stream(self.target.clone(), request, Some(&options));
        let mut stream = opened.await.map_err(|error| classify(&error, &self.secrets))?.stream;

        while let Some(event) = next_unlogged(&mut stream).await {
            match event.map_err(|error| classify(&error, &self.secrets))? {
                ChatStreamEvent::Chunk(chunk) => turn.report(Progress::Text(chunk.content)),
                ChatStreamEvent::End(mut end) => {
                    // genai sends reasoning back as `reasoning_content`. A server that uses this
                    // field needs it back, and one that calls it otherwise may refuse it.
                    if !frames.has_reasoning_content.load(Ordering::Relaxed) {
                        end.captured_reasoning_content = None;
                    }
                    let usage = self.price(end.captured_usage.take().unwrap_or_default());
                    turn.report(Progress::Usage(usage));
                    return Ok((end, usage));
                }
                _ => turn.heartbeat(),
            }
            if frames.bytes.load(Ordering::Relaxed) > STREAM_BYTES {
                let cause = format!("the model's stream went on past {STREAM_BYTES} bytes");
                return Err(ProviderError::retryable(cause).into());
            }
        }
        Err(ProviderError::retryable("the model's stream broke off").into())
    }

    fn price(&self, used: genai::chat::Usage) -> Usage {
        let count = |tokens: Option<i32>| u64::try_from(tokens.unwrap_or(0)).unwrap_or(0);
        let (input, output) = (count(used.prompt_tokens), count(used.completion_tokens));
        let cache = used.prompt_tokens_details.unwrap_or_default();
        let (read, written) = (count(cache.cached_tokens), count(cache.cache_creation_tokens));
        let prices = self.prices;
        let millionths = input.saturating_sub(read + written) as f64 * prices.input
            + read as f64 * prices.cache_read.unwrap_or(prices.input)
            + written as f64 * prices.cache_write.unwrap_or(prices.input)
            + output as f64 * prices.output;
        Usage::new(input, output, millionths / 1e6)
    }
}

fn key(agent: &ModelAgent, api: Api) -> Result<String, String> {
    let from_variable = |name: &str| {
        let key = std::env::var(name).ok().filter(|key| !key.trim().is_empty());
        // A name with small letters may be the key itself, in the wrong place.
        let name =
            if name.contains(char::is_lowercase) { "that `key_variable` names" } else { name };
        key.ok_or_else(|| format!("the model needs a key: set the environment variable {name}"))
    };
    let key = match &agent.key {
        Some(Key::Value(key)) => key.clone(),
        Some(Key::Variable(name)) => from_variable(name)?,
        // The key for a vendor must not go to another's server.
        None if agent.base_url.is_some() => NO_KEY.to_owned(),
        None => from_variable(api.key_variable())?,
    };
    let key = key.trim();
    if key.is_empty() || !key.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err("the model's key is empty, or has a character that no key has".into());
    }
    Ok(key.to_owned())
}

fn options(agent: &ModelAgent, api: Api, turn: &Turn) -> ChatOptions {
    let mut options = ChatOptions::default()
        .with_capture_usage(true)
        .with_capture_content(true)
        .with_capture_tool_calls(true)
        // Gemini's signatures come without this, and its models that do not think refuse it.
        .with_capture_reasoning_content(api != Api::Gemini)
        .with_stream_header_timeout(agent.silence_timeout)
        .with_stream_read_timeout(agent.silence_timeout);
    options.max_tokens = agent.max_output_tokens;
    if api == Api::OpenAi && agent.base_url.is_some() {
        // Without an effort, genai takes the end of a name such as `qwen-max` for one, and cuts it
        // off. This effort is never sent.
        options = options.with_reasoning_effort(ReasoningEffort::Budget(0));
    } else if api == Api::OpenAi {
        // Without a key, genai turns the cache of OpenAI's newer models off.
        options = options.with_prompt_cache_key(turn.envelope().thread.to_string());
    }
    options
}

/// genai logs the body of an error, in which a server may repeat the key.
async fn next_unlogged(stream: &mut ChatStream) -> Option<genai::Result<ChatStreamEvent>> {
    // Setting any subscriber would end tracing's fallback to `log` for the whole process.
    if tracing::dispatcher::get_default(|current| current.is::<NoSubscriber>()) {
        return stream.next().await;
    }
    stream.next().with_subscriber(Dispatch::none()).await
}

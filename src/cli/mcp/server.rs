//! The MCP handler: it lists the tools, carries out a call, and adds the news to its result.

use std::{sync::Arc, time::Duration};

use anyhow::{Result, bail, ensure};
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, CancelledNotificationParam,
        ContentBlock, Implementation, InputRequiredResult, ListToolsResult, PaginatedRequestParams,
        ServerCapabilities, ServerConfig,
    },
    service::{NotificationContext, RequestContext},
};
use serde_json::{Value, json};
use teamwake::{
    ExternalAnswer,
    server::McpServer,
    testing::MemoryStore,
    tools::{ThreadWait, Tool, result_text},
};
use tokio_util::sync::CancellationToken;

use super::{
    asker::Asking,
    delivery::Deliveries,
    lead::{Lead, Opener},
    wording,
};
use crate::{data, host::Host, stdio::Args};

/// The key under which arguments that are no object get past rmcp.
const LOOSE: &str = "teamwake/arguments";

pub struct Server {
    args: Args,
    is_under_agent: bool,
    opener: tokio::sync::Mutex<Opener>,
    pub deliveries: Deliveries,
    /// Cancelled once nobody may be reading the results.
    pub closing: CancellationToken,
}

impl Server {
    pub fn new(args: Args, is_under_agent: bool) -> Self {
        let (opener, deliveries, closing) = Default::default();
        Self { args, is_under_agent, opener, deliveries, closing }
    }

    pub async fn close(&self) -> Option<Host> {
        self.closing.cancel();
        self.opener.lock().await.close()
    }

    async fn lead(&self, context: &RequestContext<RoleServer>) -> Result<Arc<Lead>> {
        ensure!(!self.is_under_agent, wording::UNDER_AGENT);
        let mut opener = self.opener.lock().await;
        ensure!(!self.closing.is_cancelled(), "teamwake is shutting down");
        opener.lead(&self.args, Asking::of(context)).await
    }

    /// Only a runtime knows what a role takes from its base. No store is opened before the first
    /// call, so this asks one that lives in memory.
    async fn about_agents(&self) -> Result<String> {
        let config = self.args.config(&data::current_dir()?)?;
        let builder = config.builder(&McpServer::start().await?);
        let runtime = builder.memory_store(MemoryStore::default()).start().await?;
        let agents = runtime.agents();
        runtime.shutdown(Duration::ZERO).await?;
        Ok(wording::about_agents(&agents, config.default_agent()))
    }

    async fn call(
        &self,
        request: CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Result<CallToolResponse> {
        let lead = self.lead(context).await?;
        let mut arguments = request.arguments.unwrap_or_default();
        let mut arguments = arguments.remove(LOOSE).unwrap_or(arguments.into());
        let is_wait = request.name == ThreadWait::NAME;
        let answer = loop {
            let next_to_ask = lead.asker.next_to_ask();
            // A client repeats a call only so often, so one that it has repeated asks nothing.
            if let Some(answers) = &request.input_responses {
                lead.asker.take_answers(answers).await?;
            } else {
                let questions = lead.asker.ask_in_result().await?;
                if !questions.is_empty() {
                    return Ok(InputRequiredResult::from_input_requests(questions).into());
                }
            }
            if is_wait && lead.asker.has_new_notice() {
                arguments = json!({"timeout_s": 0});
            }
            tokio::select! {
                biased;
                () = context.ct.cancelled() => bail!("the call was cancelled"),
                () = self.closing.cancelled(), if is_wait => bail!("teamwake is shutting down"),
                answer = lead.tools.call_json(&request.name, arguments.clone()) => break answer?,
                () = next_to_ask, if is_wait => {
                    if request.input_responses.is_some() {
                        arguments = json!({"timeout_s": 0});
                    }
                }
            }
        };

        let result = render(&answer, lead.taken_over.lock().take(), &lead.asker.notices(is_wait));
        self.deliveries.add(context.id.clone(), lead.tools.clone(), answer);
        // The cancellation may have come just before there was anything to take back.
        if context.ct.is_cancelled() {
            self.deliveries.on_cancelled(&context.id, None).await;
        }
        Ok(result.into())
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let info = ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("teamwake", env!("CARGO_PKG_VERSION")));
        if self.is_under_agent { info } else { info.with_instructions(wording::INSTRUCTIONS) }
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        if self.is_under_agent {
            return Ok(ListToolsResult::default());
        }
        // A fault in the config is for the first call to report, where the model can read it.
        let agents = self.about_agents().await.unwrap_or_else(|_| wording::ANY_AGENT.into());
        let tools = serde_json::from_value(wording::tools(&agents));
        let tools = tools.map_err(|error| ErrorData::internal_error(error.to_string(), None))?;
        Ok(ListToolsResult::with_all_items(tools))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        // A failure is a result, not a protocol error, so that the model gets to read it.
        let failed = |error| CallToolResult::error(vec![ContentBlock::text(format!("{error:#}"))]);
        Ok(self.call(request, &context).await.unwrap_or_else(|error| failed(error).into()))
    }

    async fn on_cancelled(
        &self,
        cancelled: CancelledNotificationParam,
        _: NotificationContext<RoleServer>,
    ) {
        if let Some(id) = &cancelled.request_id {
            self.deliveries.on_cancelled(id, cancelled.reason.as_deref()).await;
        }
    }
}

/// Some clients show a model only the text, and some only the structured content.
fn render(
    answer: &ExternalAnswer,
    taken_over: Option<String>,
    notices: &[String],
) -> CallToolResult {
    let mut value = match &answer.result {
        Ok(value) => value.clone(),
        Err(refusal) => json!({"error": refusal.to_string()}),
    };
    if let Some(news) = &answer.news {
        value["news"] = json!(news);
    }
    if let Some(advice) = wording::advice(answer, taken_over.as_deref(), notices) {
        value["advice"] = advice.into();
    }
    let text = match &answer.result {
        Err(refusal) if answer.news.is_none() && taken_over.is_none() && notices.is_empty() => {
            refusal.to_string()
        }
        Ok(_) | Err(_) => result_text(&value),
    };
    let mut result = CallToolResult::success(vec![ContentBlock::text(text)]);
    result.is_error = Some(answer.result.is_err());
    result.structured_content = Some(value);
    result
}

/// rmcp would refuse a call whose arguments are no object, in words that the model never sees.
pub fn wrap_loose_arguments(line: String) -> String {
    let Ok(mut message) = serde_json::from_str::<Value>(&line) else { return line };
    let is_call = message["method"] == "tools/call";
    match message.pointer_mut("/params/arguments") {
        Some(arguments) if is_call && !arguments.is_object() => {
            *arguments = json!({LOOSE: arguments.take()});
            format!("{message}\n")
        }
        Some(_) | None => line,
    }
}

//! One JSON-RPC message, as text.

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{json, value::RawValue};

use super::Message;
use crate::domain::{Error, Result, excerpt, mend_surrogates};

/// It holds a whole journal at the default limit, even if JSON escapes much of it.
pub(crate) const MESSAGE_BYTES: usize = 256 << 20;
/// The range of codes that JSON-RPC leaves to an application begins here.
const REFUSED: i32 = -32000;

/// A request or a notification.
#[derive(Debug, Clone)]
pub(crate) struct Incoming {
    pub id: Option<u64>,
    pub method: String,
    params: Option<Box<RawValue>>,
}

pub(super) enum Frame {
    Call(Incoming),
    Response(u64, Response),
}

pub(super) struct Response(Result<Option<Box<RawValue>>>);

#[derive(Deserialize)]
struct Fields {
    id: Option<u64>,
    method: Option<String>,
    params: Option<Box<RawValue>>,
    result: Option<Box<RawValue>>,
    error: Option<Refusal>,
}

#[derive(Deserialize)]
struct Refusal {
    message: String,
    #[serde(default)]
    data: serde_json::Value,
}

impl Frame {
    pub fn parse(text: &str) -> Result<Self> {
        let Fields { id, method, params, result, error } =
            read("a message", &mend_surrogates(text))?;
        match (id, method, error) {
            (id, Some(method), _) => Ok(Self::Call(Incoming { id, method, params })),
            (Some(id), None, None) => Ok(Self::Response(id, Response(Ok(result)))),
            (Some(id), None, Some(Refusal { message, data })) => {
                let error = Error::deserialize(&data["detail"]);
                let error = error.unwrap_or(Error::InvalidArgument(message));
                Ok(Self::Response(id, Response(Err(error))))
            }
            (None, None, _) => Err(invalid("a message has neither a method nor an id".into())),
        }
    }
}

impl Incoming {
    pub fn is<M: Message>(&self) -> bool {
        self.method == M::METHOD
    }

    pub fn params<T: DeserializeOwned>(&self) -> Result<T> {
        let params = self.params.as_ref().map_or("{}", |params| params.get());
        read(&format!("`{}`", excerpt(&self.method)), params)
    }

    pub fn unknown(&self) -> Error {
        invalid(format!("there is no method `{}`", excerpt(&self.method)))
    }
}

impl Response {
    pub fn read<T: DeserializeOwned>(self, method: &str) -> Result<T> {
        let result = self.0?;
        read(&format!("the result of `{method}`"), result.as_ref().map_or("null", |raw| raw.get()))
    }
}

pub(super) fn call<M: Message>(id: Option<u64>, params: &M) -> Result<String> {
    #[derive(Serialize)]
    struct Call<'a, M> {
        jsonrpc: &'static str,
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<u64>,
        method: &'static str,
        params: &'a M,
    }
    write(&Call { jsonrpc: "2.0", id, method: M::METHOD, params })
}

pub(super) fn response(id: u64, result: Result<impl Serialize>) -> String {
    #[derive(Serialize)]
    struct Success<T> {
        jsonrpc: &'static str,
        id: u64,
        result: T,
    }
    let error = match result.and_then(|result| write(&Success { jsonrpc: "2.0", id, result })) {
        Ok(text) => return text,
        Err(error) => error,
    };
    let data = json!({ "code": error.code(), "detail": error });
    let error = json!({ "code": REFUSED, "message": error.to_string(), "data": data });
    json!({ "jsonrpc": "2.0", "id": id, "error": error }).to_string()
}

fn read<T: DeserializeOwned>(what: &str, json: &str) -> Result<T> {
    let cause =
        |error: serde_json::Error| format!("{what} is malformed: {:.300}", error.to_string());
    serde_json::from_str(json).map_err(cause).map_err(invalid)
}

/// A message that the other end would refuse must not be sent, since it would be sent again for ever.
fn write(message: &impl Serialize) -> Result<String> {
    let text = serde_json::to_string(message).map_err(|error| invalid(error.to_string()))?;
    if text.len() > MESSAGE_BYTES {
        return Err(invalid(format!(
            "a message between machines has at most {MESSAGE_BYTES} bytes"
        )));
    }
    Ok(text)
}

fn invalid(cause: String) -> Error {
    Error::InvalidArgument(cause)
}

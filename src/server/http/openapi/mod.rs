//! The OpenAPI document, built from the types of the routes.

mod unions;

use schemars::{
    JsonSchema, SchemaGenerator,
    generate::{Contract, SchemaSettings},
};
use serde_json::{Value, json};

use crate::{Event, api::ApiError, provider::Submission, tools::Definition};

pub(super) const JSON: &str = "application/json";
/// Where in the document the named schemas are.
const SCHEMAS: &str = "/components/schemas";

pub(super) struct Document {
    paths: Value,
    /// Describes what the server reads, where a field that may be null may also be left out.
    inputs: SchemaGenerator,
    /// Describes what the server writes, where such a field is always there.
    outputs: SchemaGenerator,
}

/// One method on one path.
#[must_use = "an operation needs a name"]
pub(super) struct Operation<'a>(&'a mut Value);

impl Operation<'_> {
    pub fn without_token(self) -> Self {
        self.0["security"] = json!([]);
        self
    }

    /// Generated clients name their functions after `id`, so it must be unique and must not change.
    pub fn named(self, id: &str, summary: &str) {
        self.0["operationId"] = id.into();
        self.0["summary"] = summary.into();
    }
}

impl Default for Document {
    fn default() -> Self {
        Self {
            paths: json!({}),
            inputs: generator(Contract::Deserialize),
            outputs: generator(Contract::Serialize),
        }
    }
}

fn generator(contract: Contract) -> SchemaGenerator {
    let mut settings = SchemaSettings::draft2020_12();
    settings.definitions_path = SCHEMAS.into();
    settings.contract = contract;
    settings.into_generator()
}

impl Document {
    /// Describes a `GET` with the values `P` in its path, the query `I` and the answer `O`.
    pub fn get<P: JsonSchema, I: JsonSchema, O: JsonSchema>(
        &mut self,
        path: &str,
        media: &str,
    ) -> Operation<'_> {
        let mut parameters = self.query_parameters::<I>();
        parameters.extend(self.path_parameters::<P>(path));
        let answer = self.outputs.subschema_for::<O>().to_value();
        let responses = self.responses(media, answer);
        self.add(path, "get", json!({"parameters": parameters, "responses": responses}))
    }

    /// Describes a `GET` with the query `I`, whose answer is a stream of events.
    pub fn get_events<I: JsonSchema>(&mut self, path: &str) -> Operation<'_> {
        let parameters = self.query_parameters::<I>();
        // The answer lists the events by name. They get those names in `finish`.
        self.outputs.subschema_for::<Event>();
        let mut answer = Event::json_schema(&mut self.outputs).to_value();
        unions::name_variants("Event", &mut answer);
        let responses = self.responses("text/event-stream", answer);
        self.add(path, "get", json!({"parameters": parameters, "responses": responses}))
    }

    /// Describes a `POST` with the values `P` in its path, the body `I` and the answer `O`.
    pub fn post<P: JsonSchema, I: JsonSchema, O: JsonSchema>(
        &mut self,
        path: &str,
    ) -> Operation<'_> {
        let answer = self.outputs.subschema_for::<O>().to_value();
        let operation = json!({
            "parameters": self.path_parameters::<P>(path),
            "requestBody": {"content": {JSON: {"schema": self.inputs.subschema_for::<I>()}}},
            "responses": self.responses(JSON, answer),
        });
        self.add(path, "post", operation)
    }

    fn add(&mut self, path: &str, method: &str, operation: Value) -> Operation<'_> {
        let entry = &mut self.paths[path][method];
        *entry = operation;
        Operation(entry)
    }

    fn query_parameters<I: JsonSchema>(&mut self) -> Vec<Value> {
        let query = I::json_schema(&mut self.inputs).to_value();
        let fields = query["properties"].as_object().into_iter().flatten();
        fields
            .map(|(name, schema)| json!({"name": name, "in": "query", "schema": schema}))
            .collect()
    }

    /// `P` is the type of the path's one value, or a tuple with a type for each.
    fn path_parameters<P: JsonSchema>(&mut self, path: &str) -> Vec<Value> {
        let values = P::json_schema(&mut self.inputs).to_value();
        let schemas = match values["prefixItems"].as_array() {
            Some(tuple) => tuple.clone(),
            None => vec![values],
        };
        let names =
            path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
        let parameter = |(name, schema)| json!({"name": name, "in": "path", "required": true, "schema": schema});
        names.zip(schemas).map(parameter).collect()
    }

    fn responses(&mut self, media: &str, answer: Value) -> Value {
        let error = self.outputs.subschema_for::<ApiError>();
        json!({
            "200": {"description": "Success", "content": {media: {"schema": answer}}},
            "default": {"description": "An error", "content": {JSON: {"schema": error}}},
        })
    }

    pub fn finish(mut self) -> Value {
        // No route has these. They are for workers in other languages.
        self.outputs.subschema_for::<Definition>();
        self.outputs.subschema_for::<Submission>();
        let mut schemas = self.outputs.take_definitions(true);
        // A type that goes both ways, such as a budget, keeps its schema as an input. That one
        // requires less, so it is true of both.
        schemas.extend(self.inputs.take_definitions(true));
        for name in ["Entry", "Event", "Left"] {
            if let Some(union) = schemas.get_mut(name) {
                let variants = unions::name_variants(name, union);
                schemas.extend(variants);
            }
        }
        for schema in schemas.values_mut() {
            unions::merge_variants(schema);
            remove_rust_example(schema);
        }
        json!({
            "openapi": "3.1.0",
            "info": {"title": "teamwake", "version": env!("CARGO_PKG_VERSION")},
            "security": [{"token": []}],
            "paths": self.paths,
            "components": {
                "schemas": schemas,
                "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            },
        })
    }
}

/// A description is a type's doc comment, whose example is of no use in another language.
fn remove_rust_example(schema: &mut Value) {
    let description = schema["description"].as_str().unwrap_or_default();
    if let Some((prose, _example)) = description.split_once("\n\n```") {
        schema["description"] = prose.into();
    }
}

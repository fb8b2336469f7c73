import type { Plain } from "./requests.ts";

interface Convention {
  library: string;
  name: string;
  kept: Record<string, Plain>;
  vaulted: Record<string, Plain>;
}

/** Spans written after each library's attribute names, for those that the captured samples do not cover. */
export const CONVENTIONS: Convention[] = [
  {
    library: "OpenTelemetry GenAI",
    name: "invoke_agent Math Tutor",
    kept: {
      "gen_ai.agent.name": "Math Tutor",
      "gen_ai.provider.name": "aws.bedrock",
      "gen_ai.request.model": "us.anthropic.claude-3-5-sonnet-20241022-v2:0",
      "gen_ai.response.model": "claude-3-5-sonnet@20240620",
      "gen_ai.response.id": "msg_01XFDUDYJgAACzvnptvVoYEL",
      "gen_ai.response.finish_reasons": ["end_turn"],
      "gen_ai.usage.cache_read.input_tokens": 0,
      "gen_ai.input.messages_ref": "s3://bucket/inputs/1.json",
      "error.type": "anthropic.RateLimitError",
    },
    vaulted: {
      "gen_ai.output.messages": [{ role: "assistant" }],
      "gen_ai.request.stop_sequences": ["END"],
      "gen_ai.output.messages_ref": "data:text/plain;base64,aGk=",
    },
  },
  {
    library: "OpenLLMetry",
    name: "anthropic.chat",
    kept: {
      "gen_ai.system": "Anthropic",
      "llm.request.type": "completion",
      "llm.is_streaming": false,
      "gen_ai.prompt.12.role": "user",
      "gen_ai.completion.0.finish_reason": "tool_use",
      "gen_ai.completion.0.tool_calls.0.name": "get_weather",
      "gen_ai.openai.api_base": "https://api.openai.com/v1/",
      "llm.usage.total_tokens": 150,
      "traceloop.entity.path": "support.answer",
    },
    vaulted: { "gen_ai.prompt.12.content": "yes", "traceloop.association.properties.city": "Seoul" },
  },
  {
    library: "OpenInference retrieval",
    name: "VectorStoreRetriever",
    kept: {
      "openinference.span.kind": "RERANKER",
      "reranker.model_name": "cross-encoder/ms-marco-MiniLM-L-6-v2",
      "reranker.output_documents.0.document.id": 17,
      "retrieval.documents.10.document.id": "0b9f6c1e-51f3-4b0a-9c55-0d3a6f1b7e21",
      "retrieval.documents.10.document.score": 0.91,
    },
    vaulted: { "reranker.query": "rash", "embedding.embeddings.0.embedding.vector": [0.25, 0.5], "tag.tags": ["vip"] },
  },
  {
    library: "LangSmith",
    name: "ChatOpenAI",
    kept: { "langsmith.span.kind": "llm", "langsmith.trace.name": "ChatOpenAI", "gen_ai.usage.total_tokens": 9 },
    vaulted: { "gen_ai.prompt": "{}", "langsmith.metadata.plan": "gold", "gen_ai.serialized.doc": "Answers." },
  },
  {
    library: "Pydantic AI",
    name: "agent run",
    kept: {
      agent_name: "support_agent",
      model_name: "openai:gpt-4o",
      "operation.cost": 0.0002,
      "logfire.span_type": "span",
    },
    vaulted: { final_result: "42", "logfire.msg": "running tool: refund", model_request_parameters: "{}" },
  },
  {
    library: "an agent's own fields",
    name: "agent.run",
    kept: { "agent.run.id": "run_7f2", "agent.version": "2027.01.02-rc1", "retrieval.top_k": 8, "tool.outcome": "ok" },
    vaulted: { "agent.goal": "refund", "retrieval.query": "rash", "tool.result": 1, "agent.outcome": "told them no" },
  },
  {
    library: "HTTP",
    name: "GET /accounts/{account_id}/invoices",
    kept: {
      "http.request.method": "GET",
      "http.route": "/accounts/{account_id}/invoices",
      "http.response.status_code": 500,
      "error.type": "500",
      "server.address": "api.example.com",
    },
    vaulted: { "url.full": "https://api.example.com/accounts/7/invoices?q=rash", "client.address": "192.0.2.7" },
  },
  {
    library: "databases",
    name: "SELECT shop.orders",
    kept: { "db.system.name": "postgresql", "db.operation.name": "SELECT", "db.query.summary": "SELECT orders" },
    vaulted: { "db.query.text": "SELECT 1", "db.query.parameter.0": "rash", "db.query.result.document": "text" },
  },
];

# What the OTLP gateway may forward. Whatever is not listed under `keep`, or does not fit its shape, is vaulted.
# Keys are exact; * stands for an index, such as the 0 in llm.input_messages.0.message.role.
# Try a change on a captured request with `strongroom otlp explain FILE`.
#
# Written for the OpenTelemetry semantic conventions 1.45, whose GenAI part is still in development.

# A pattern matches the whole value. `constant` also refuses ids and long numbers, as does any value with a space.
# `max_items` admits an array of such values.
shapes:
  number: { type: number }
  boolean: { type: boolean }
  operation: { type: operation }
  word: { type: text, max_length: 48, constant: true, pattern: '\w[\w.-]*' }
  words: { type: text, max_length: 48, constant: true, pattern: '\w[\w.-]*', max_items: 128 }
  id: { type: text, max_length: 128, pattern: '\w(?!.*//)[\w.:/#|=+-]*' }
  ids: { type: text, max_length: 128, pattern: '\w(?!.*//)[\w.:/#|=+-]*', max_items: 256 }
  scores: { type: number, max_items: 256 }
  name: { type: text, max_length: 128, pattern: '[\w@][\w.:/-]*|[a-zA-Z][a-zA-Z\d-]{0,19}( [a-zA-Z\d&-]{1,20}){1,3}' }
  ai_operation: { type: text, max_length: 128, pattern: '\w[\w.:/-]*|ai\.[a-zA-Z.]+ \w[\w.:/-]*' }
  symbol: { type: text, max_length: 160, constant: true, pattern: '[\w@<][\w.:/$\\<>#+`-]*' }
  model: { type: text, max_length: 200, pattern: '[\w@/](?!.*//)[\w.:/+-]*(@(\d[\w.-]*|default|latest))?' }
  version: { type: text, max_length: 80, pattern: '\w[\w.:/+-]*(@v?\d[\w.+-]*)?' }
  release: { type: text, max_length: 64, pattern: '(semver:)?v?\d{1,4}(\.\d{1,8}){0,3}([.+-]?[a-z\d][a-zA-Z\d]{0,15}){0,3}(-SNAPSHOT)?' }
  host: { type: text, max_length: 253, pattern: '[a-zA-Z\d:\[][a-zA-Z\d_.:\]-]*' }
  origin: { type: text, max_length: 200, pattern: 'https?://[a-zA-Z\d.:-]+(/(api|openai|v\d+(beta)?))*/?' }
  route: { type: text, max_length: 200, constant: true, pattern: '[\w/^*][\w./:{}<>()\[\]*^$?+\\|-]*' }
  media_type: { type: text, max_length: 64, constant: true, pattern: '(text|application|image|audio|video)/[a-z\d.+-]+' }
  time: { type: text, max_length: 40, pattern: '"?\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:?\d\d)?"?' }
  uri: { type: text, max_length: 1024, pattern: '(?!data:)[a-z][a-z\d+.-]*://[\w.~:/%+=-]+' }
  artifact_uri: { type: text, max_length: 128, pattern: 'artifact://[a-z][a-z\d_.-]*/art_[a-z\d]+' }
  keyed_hash: { type: text, max_length: 76, pattern: 'hmac-sha256:[a-f\d]{64}' }
  schema_url: { type: text, max_length: 64, pattern: 'https://opentelemetry\.io/schemas/\d+\.\d+\.\d+' }
  sampling_state: { type: text, max_length: 64, pattern: 'ot=((th|rv|p|r):[a-f\d]{1,14};?)+' }
  severity:
    type: text
    max_length: 16
    pattern: >-
      (TRACE|DEBUG|INFO|INFORMATION|NOTICE|WARN|WARNING|ERROR|SEVERE|CRITICAL|FATAL|DEFAULT|[Tt]race|[Dd]ebug|[Ii]nfo|[Ii]nformation|[Nn]otice|[Ww]arn|[Ww]arning|[Ee]rror|[Cc]ritical|[Ff]atal)[2-4]?
  event:
    type: text
    max_length: 64
    pattern: "exception|message|retry|rpc\\.message|new_token|First Token Stream Event|llm\\.content\\.completion\\.chunk|\
      gen_ai\\.((system|user|assistant|tool)\\.message|choice|content\\.(prompt|completion)|evaluation\\.result)|\
      gen_ai\\.client\\.(inference\\.operation\\.details|operation\\.exception)|\
      ai\\.stream\\.(firstChunk|finish)|db\\.(query|search)\\.(result|embeddings)"
  # JSON in a string. Members that are not listed are left out of the forwarded copy.
  usage:
    type: json
    max_length: 4096
    members:
      - shape: number
        name: "(_?([Ii]nput|[Oo]utput|[Tt]otal|[Pp]rompt|[Cc]ompletion|[Tt]okens?|[Cc]osts?|[Cc]ached?|[Rr]ead|[Ww]rite|\
          [Cc]reation|[Rr]easoning|[Aa]udio|[Tt]ext|[Ii]mage|[Dd]etails|[Cc]ount|accepted|rejected|prediction|\
          candidates|thoughts|content|ephemeral|5m|1h|server|tool|use|web|search|fetch|requests|hit|miss))+"
  settings:
    type: json
    max_length: 262144
    members:
      - shape: number
        name: "temperature|top_?[pPkK]|n|seed|dimensions|max_(completion_|output_|new_)?tokens|max(Output)?Tokens|\
          (frequency|presence|repetition)(_p|P)enalty"
      - { shape: boolean, name: stream|streaming|parallel_tool_calls }
      - { shape: model, name: model|model_name }
      - { shape: word, name: reasoning_effort|service_tier|encoding_format }

# Text fields that are not attributes. Status messages and log bodies are always vaulted.
fields:
  scope_name: symbol
  scope_version: release
  schema_url: schema_url
  trace_state: sampling_state
  event_name: event
  severity_text: severity

# By convention, then by shape. A key is treated alike on resources, scopes, spans, events, links and log records.
keep:
  OpenTelemetry GenAI:
    word: [gen_ai.operation.name, gen_ai.output.type, gen_ai.token.type, gen_ai.tool.type, gen_ai.tool.status,
      gen_ai.evaluation.score.label, gen_ai.response.finish_reason, gen_ai.response.stop_reason,
      gen_ai.response.service_tier, gen_ai.request.reasoning_effort, gen_ai.openai.request.service_tier,
      gen_ai.openai.response.service_tier, gen_ai.openai.request.response_format, openai.api.type,
      openai.request.service_tier, openai.response.service_tier, anthropic.message.stop_reason]
    words: [gen_ai.response.finish_reasons, gen_ai.request.encoding_formats]
    model: [gen_ai.request.model, gen_ai.response.model]
    name: [gen_ai.system, gen_ai.provider.name, gen_ai.agent.name, gen_ai.tool.name, gen_ai.workflow.name,
      gen_ai.prompt.name, gen_ai.evaluation.name]
    id: [gen_ai.response.id, gen_ai.conversation.id, gen_ai.agent.id, gen_ai.data_source.id, gen_ai.tool.call.id,
      gen_ai.response.system_fingerprint, gen_ai.openai.response.system_fingerprint, openai.response.system_fingerprint,
      aws.bedrock.guardrail.id, aws.bedrock.knowledge_base.id, mcp.session.id]
    version: [gen_ai.agent.version, gen_ai.prompt.version, mcp.protocol.version]
    symbol: [mcp.method.name]
    boolean: [gen_ai.request.stream]
    number: [gen_ai.request.temperature, gen_ai.request.top_p, gen_ai.request.top_k, gen_ai.request.max_tokens,
      gen_ai.request.frequency_penalty, gen_ai.request.presence_penalty, gen_ai.request.seed,
      gen_ai.openai.request.seed, gen_ai.request.choice.count, gen_ai.embeddings.dimension.count,
      gen_ai.response.time_to_first_chunk, gen_ai.server.time_to_first_token, gen_ai.client.operation.duration,
      gen_ai.client.operation.time_to_first_chunk, gen_ai.client.operation.time_per_output_chunk,
      gen_ai.client.inference.duration, gen_ai.execute_tool.duration, gen_ai.evaluation.score.value,
      gen_ai.usage.input_tokens, gen_ai.usage.output_tokens, gen_ai.usage.total_tokens, gen_ai.usage.prompt_tokens,
      gen_ai.usage.completion_tokens, gen_ai.usage.reasoning_tokens, gen_ai.usage.reasoning.output_tokens,
      gen_ai.usage.cache_read.input_tokens, gen_ai.usage.cache_creation.input_tokens,
      gen_ai.usage.cache_write.input_tokens, gen_ai.usage.cost, gen_ai.usage.input_cost, gen_ai.usage.output_cost,
      gen_ai.usage.total_cost]
    uri: [gen_ai.input.messages_ref, gen_ai.output.messages_ref, gen_ai.system_instructions_ref,
      gen_ai.tool.definitions_ref]

  OpenTelemetry resources:
    name: [service.name, service.namespace, service.peer.name, peer.service, deployment.environment,
      deployment.environment.name, telemetry.sdk.name, telemetry.distro.name, process.runtime.name,
      process.executable.name, faas.name, container.name, container.image.name, k8s.cluster.name, k8s.namespace.name,
      k8s.deployment.name, k8s.statefulset.name, k8s.job.name, k8s.pod.name, k8s.container.name]
    version: [service.version, telemetry.sdk.version, telemetry.distro.version, telemetry.auto.version,
      process.runtime.version, os.version, faas.version]
    word: [telemetry.sdk.language, os.type, host.arch, cloud.provider, cloud.platform, cloud.region,
      cloud.availability_zone, faas.trigger]
    id: [service.instance.id, host.id, host.type, container.id, k8s.pod.uid, cloud.account.id, faas.instance,
      faas.invocation_id, faas.invocation.id]
    host: [host.name, k8s.node.name]
    number: [process.pid, process.parent_pid, faas.max_memory]
    boolean: [faas.coldstart]

  OpenTelemetry general:
    symbol: [error.type, exception.type, code.function, code.function.name, code.namespace, otel.scope.name,
      otel.library.name]
    release: [otel.scope.version, otel.library.version]
    id: [session.id, session.previous_id, log.record.uid]
    event: [event.name, otel.event.name]
    word: [otel.status_code, log.iostream]
    number: [code.lineno, code.line.number, code.column.number, thread.id]
    boolean: [exception.escaped, error]

  OpenTelemetry HTTP, RPC and messaging:
    word: [http.request.method, http.method, url.scheme, http.scheme, http.flavor, network.protocol.name,
      network.protocol.version, network.transport, network.type, net.transport, rpc.system, rpc.system.name,
      rpc.response.status_code, rpc.connect_rpc.error_code, rpc.message.type, rpc.jsonrpc.version,
      jsonrpc.protocol.version, messaging.system, messaging.operation, messaging.operation.name,
      messaging.operation.type, graphql.operation.type, http.request.method_original]
    route: [http.route, url.template]
    host: [server.address, http.host, http.server_name, net.host.name, net.peer.name, url.domain]
    symbol: [rpc.service, rpc.method, graphql.operation.name, messaging.destination.name, messaging.consumer.group.name]
    id: [rpc.jsonrpc.request_id, jsonrpc.request.id, messaging.message.id, messaging.destination.partition.id]
    number: [http.response.status_code, http.status_code, http.request.resend_count, http.request.size,
      http.request.body.size, http.response.size, http.response.body.size, http.request_content_length,
      http.response_content_length, server.port, net.host.port, net.peer.port, network.peer.port, rpc.grpc.status_code,
      rpc.jsonrpc.error_code, rpc.message.id, rpc.message.compressed_size, rpc.message.uncompressed_size,
      messaging.batch.message_count, messaging.message.body.size, messaging.kafka.offset]

  OpenTelemetry databases:
    word: [db.system, db.system.name]
    name: [db.name, db.namespace, db.collection.name, db.sql.table, db.mongodb.collection, db.stored_procedure.name]
    operation: [db.operation, db.operation.name, db.query.summary]
    id: [db.response.status_code]
    number: [db.operation.batch.size, db.response.returned_rows, db.redis.database_index]

  Agents, retrieval and tools:
    id: [agent.run.id, agent.id, agent.session.id, agent.conversation.id, agent.step.id, agent.parent_run.id,
      agent.workflow.id, agent.prompt.id, agent.checkpoint.id, retrieval.index.id, tool.id, tool.call.id, tool.call_id]
    ids: [retrieval.document.ids, retrieval.document_ids]
    scores: [retrieval.document.scores, retrieval.scores]
    name: [agent.name, agent.workflow, agent.workflow.name, agent.step.name, agent.prompt.name, retrieval.index,
      retrieval.index.name, retrieval.reranker, tool.name]
    model: [agent.model, retrieval.embedding.model, retrieval.reranker.model]
    version: [agent.version, agent.workflow.version, agent.workflow_version, agent.prompt.version, agent.prompt_version,
      agent.model.version, agent.model_version, agent.policy.version, agent.policy_version, agent.tools.version,
      agent.schema.version, retrieval.version, retrieval.index.version, retrieval.index_version,
      retrieval.reranker.version, retrieval.reranker_version, retrieval.embedding.version, retrieval.policy.version,
      tool.version, tool.schema.version, tool.schema_version, tool.policy.version, prompt.version, workflow.version,
      policy.version, reranker.version]
    word: [agent.outcome, agent.status, agent.type, agent.stage, agent.run.outcome, agent.run.status, agent.step.type,
      agent.step.kind, agent.step.outcome, agent.stop_reason, agent.reason_code, agent.failure.stage,
      agent.failure.reason_code, retrieval.outcome, retrieval.status, retrieval.strategy, retrieval.reason_code,
      tool.outcome, tool.status, tool.type, tool.call.outcome, tool.call.status, tool.result.status, tool.reason_code,
      tool.error.code, tool.error.type]
    boolean: [agent.success, retrieval.cache_hit, tool.success, tool.cache_hit]
    number: [agent.step, agent.step.index, agent.step.number, agent.step.count, agent.step_count, agent.steps.count,
      agent.turn.count, agent.turn_count, agent.iteration, agent.iteration.count, agent.attempt, agent.retry.count,
      agent.retry_count, agent.tool.count, agent.tool_call.count, agent.tool_calls.count, agent.tool_call_count,
      retrieval.count, retrieval.k, retrieval.top_k, retrieval.top_score, retrieval.document.count,
      retrieval.document_count, retrieval.documents.count, retrieval.result.count, retrieval.result_count,
      retrieval.results.count, retrieval.candidate.count, retrieval.candidate_count, retrieval.selected.count,
      retrieval.selected_count, retrieval.returned.count, retrieval.returned_count, retrieval.chunk.count,
      retrieval.chunk_count, retrieval.hit.count, retrieval.hit_count, retrieval.latency_ms, tool.count, tool.attempt,
      tool.attempt.count, tool.call.count, tool.call_count, tool.retry.count, tool.retry_count, tool.result.count,
      tool.result_count, tool.result.size, tool.status_code, tool.duration_ms, tool.latency_ms]

  Strongroom references:
    id: [artifact.id]
    artifact_uri: [artifact.uri]
    keyed_hash: [artifact.hash]
    number: [artifact.size]
    word: [artifact.sensitivity]
    time: [artifact.expires_at]

  OpenInference:
    word: [openinference.span.kind, llm.finish_reason, llm.input_messages.*.message.role,
      llm.output_messages.*.message.role, llm.input_messages.*.message.contents.*.message_content.type,
      llm.output_messages.*.message.contents.*.message_content.type, prompt.vendor]
    model: [llm.model_name, llm.request.model_name, llm.response.model_name, embedding.model_name, reranker.model_name]
    name: [llm.provider, llm.system, openinference.project.name, graph.node.id, graph.node.name, graph.node.parent_id,
      llm.input_messages.*.message.tool_calls.*.tool_call.function.name,
      llm.output_messages.*.message.function_call_name,
      llm.output_messages.*.message.tool_calls.*.tool_call.function.name]
    id: [prompt.id, retrieval.documents.*.document.id, reranker.input_documents.*.document.id,
      reranker.output_documents.*.document.id, llm.input_messages.*.message.tool_call_id,
      llm.input_messages.*.message.tool_calls.*.tool_call.id, llm.output_messages.*.message.tool_calls.*.tool_call.id]
    version: [llm.prompt_template.version]
    media_type: [input.mime_type, output.mime_type]
    settings: [llm.invocation_parameters, embedding.invocation_parameters]
    number: [llm.token_count.prompt, llm.token_count.completion, llm.token_count.total,
      llm.token_count.prompt_details.audio, llm.token_count.prompt_details.cache_input,
      llm.token_count.prompt_details.cache_read, llm.token_count.prompt_details.cache_write,
      llm.token_count.completion_details.audio, llm.token_count.completion_details.reasoning, llm.cost.prompt,
      llm.cost.completion, llm.cost.total, llm.cost.prompt_details.audio, llm.cost.prompt_details.input,
      llm.cost.prompt_details.cache_input, llm.cost.prompt_details.cache_read, llm.cost.prompt_details.cache_write,
      llm.cost.completion_details.audio, llm.cost.completion_details.output, llm.cost.completion_details.reasoning,
      retrieval.documents.*.document.score, reranker.input_documents.*.document.score,
      reranker.output_documents.*.document.score, reranker.top_k]

  OpenLLMetry:
    word: [llm.request.type, traceloop.span.kind, llm.response.finish_reason, llm.response.stop_reason,
      llm.request.reasoning_effort, gen_ai.prompt.*.role, gen_ai.completion.*.role, gen_ai.completion.*.finish_reason,
      llm.prompts.*.role, llm.completions.*.role, llm.completions.*.finish_reason, gen_ai.openai.api_type,
      gen_ai.request.thinking_type, gen_ai.guardrail.status, gen_ai.guardrail.error.type,
      traceloop.association.properties.ls_provider, traceloop.association.properties.ls_model_type]
    model: [llm.request.model, llm.response.model, traceloop.association.properties.ls_model_name]
    name: [llm.vendor, traceloop.workflow.name, traceloop.entity.name, traceloop.entity.path, traceloop.prompt.key,
      gen_ai.guardrail.name, db.vector.table_name, traceloop.association.properties.langgraph_node,
      llm.request.functions.*.name, gen_ai.prompt.*.tool_calls.*.name, gen_ai.completion.*.tool_calls.*.name,
      gen_ai.completion.*.function_call.name, db.milvus.search.collection_name, db.milvus.query.collection_name,
      qdrant.search.collection_name, qdrant.upsert.collection_name]
    id: [traceloop.association.properties.session_id, traceloop.association.properties.thread_id,
      traceloop.association.properties.conversation_id, traceloop.association.properties.chat_id,
      traceloop.correlation.id, gen_ai.openai.system_fingerprint, gen_ai.prompt.*.tool_call_id,
      gen_ai.prompt.*.tool_calls.*.id, gen_ai.completion.*.tool_calls.*.id, db.query.result.id, db.search.result.id,
      mcp.request.id]
    version: [traceloop.entity.version, traceloop.prompt.version, traceloop.prompt.version_name,
      gen_ai.openai.api_version]
    origin: [gen_ai.openai.api_base]
    boolean: [llm.is_streaming, gen_ai.is_streaming, traceloop.prompt.managed]
    number: [llm.usage.total_tokens, llm.usage.prompt_tokens, llm.usage.completion_tokens, llm.usage.reasoning_tokens,
      gen_ai.usage.cache_read_input_tokens, gen_ai.usage.cache_creation_input_tokens,
      gen_ai.usage.cache_write_input_tokens, gen_ai.usage.cached_input_tokens, gen_ai.request.thinking.budget_tokens,
      gen_ai.guardrail.duration, gen_ai.guardrail.guard_count, gen_ai.guardrail.failed_guard_count, db.vector.add.count,
      db.vector.delete.count, db.vector.get.count, db.vector.query.result.matches_length,
      db.vector.query.result.read_units, llm.request.max_tokens, llm.temperature, llm.top_p, llm.top_k,
      llm.frequency_penalty, llm.presence_penalty, llm.request.repetition_penalty,
      traceloop.association.properties.langgraph_step, traceloop.association.properties.ls_temperature,
      db.vector.query.top_k, db.query.result.score, db.query.result.distance, db.search.result.score,
      db.search.result.distance, db.chroma.query.n_results, db.chroma.query.query_texts_count,
      db.chroma.query.texts_count, db.chroma.query.embeddings_count, db.chroma.add.ids_count,
      db.chroma.add.documents_count, db.chroma.add.embeddings_count, db.milvus.search.limit,
      db.milvus.search.result_count, pinecone.query.top_k, pinecone.usage.read_units, pinecone.usage.write_units,
      qdrant.upsert.points_count]

  Vercel AI SDK:
    symbol: [ai.operationId]
    ai_operation: [operation.name]
    name: [resource.name, ai.telemetry.functionId, ai.model.provider, ai.toolCall.name, ai.schema.name]
    model: [ai.model.id, ai.response.model]
    word: [ai.response.finishReason, ai.finishReason, ai.settings.mode, ai.settings.output]
    id: [ai.response.id, ai.toolCall.id, ai.telemetry.metadata.sessionId, ai.telemetry.metadata.session_id,
      ai.settings.context.sessionId]
    time: [ai.response.timestamp]
    number: [ai.settings.maxRetries, ai.settings.maxSteps, ai.settings.maxTokens, ai.settings.maxOutputTokens,
      ai.settings.temperature, ai.settings.topP, ai.settings.topK, ai.settings.frequencyPenalty,
      ai.settings.presencePenalty, ai.settings.seed, ai.usage.tokens, ai.usage.inputTokens, ai.usage.outputTokens,
      ai.usage.totalTokens, ai.usage.promptTokens, ai.usage.completionTokens, ai.usage.reasoningTokens,
      ai.usage.cachedInputTokens, ai.usage.inputTokenDetails.noCacheTokens, ai.usage.inputTokenDetails.cacheReadTokens,
      ai.usage.inputTokenDetails.cacheWriteTokens, ai.usage.outputTokenDetails.textTokens,
      ai.usage.outputTokenDetails.reasoningTokens, ai.response.msToFirstChunk, ai.response.msToFinish,
      ai.stream.msToFirstChunk, ai.response.avgOutputTokensPerSecond, ai.response.avgCompletionTokensPerSecond]

  Langfuse:
    word: [langfuse.observation.type]
    severity: [langfuse.observation.level]
    operation: [langfuse.trace.name]
    name: [langfuse.environment, langfuse.experiment.name, langfuse.observation.prompt.name]
    model: [langfuse.observation.model.name]
    version: [langfuse.release, langfuse.version, langfuse.observation.prompt.version]
    id: [langfuse.session.id, langfuse.experiment.id, langfuse.experiment.dataset.id, langfuse.experiment.item.id,
      langfuse.experiment.item.root_observation_id]
    time: [langfuse.observation.completion_start_time]
    boolean: [langfuse.trace.public, langfuse.internal.as_root, langfuse.internal.is_app_root]
    usage: [langfuse.observation.usage_details, langfuse.observation.cost_details]
    settings: [langfuse.observation.model.parameters]

  LangSmith:
    word: [langsmith.span.kind, langsmith.metadata.ls_provider, langsmith.metadata.ls_model_type]
    operation: [langsmith.trace.name]
    name: [langsmith.trace.session_name, langsmith.metadata.langgraph_node]
    model: [langsmith.metadata.ls_model_name]
    id: [langsmith.trace.session_id, langsmith.trace.id, langsmith.span.id, langsmith.span.parent_id,
      langsmith.metadata.session_id, langsmith.metadata.thread_id, langsmith.metadata.conversation_id]
    boolean: [langsmith.request.streaming]
    usage: [gen_ai.usage.input_token_details, gen_ai.usage.output_token_details]
    number: [langsmith.metadata.ls_temperature, langsmith.metadata.ls_max_tokens, langsmith.metadata.langgraph_step]

  Pydantic AI and Logfire:
    word: [logfire.span_type]
    name: [agent_name]
    model: [model_name]
    id: [logfire.pending_parent_id, gen_ai.agent.call.id]
    number: [logfire.level_num, logfire.sample_rate, operation.cost, gen_ai.usage.details.reasoning_tokens,
      gen_ai.usage.details.cached_tokens, gen_ai.usage.details.cache_read_tokens,
      gen_ai.usage.details.cache_write_tokens, gen_ai.usage.details.cache_read_input_tokens,
      gen_ai.usage.details.cache_creation_input_tokens, gen_ai.usage.details.input_tokens,
      gen_ai.usage.details.output_tokens, gen_ai.usage.details.thoughts_tokens, gen_ai.aggregated_usage.input_tokens,
      gen_ai.aggregated_usage.output_tokens]

# End users. They become the artifact's subjects, and are forwarded as keyed pseudonyms.
# List only the ids that you erase by: a span that names a user of its own is not erased with its trace's user.
# That is why llm.user, which is often a hash, is merely vaulted.
pseudonymise: [user.id, user.email, user_id, enduser.id, langfuse.user.id, ai.telemetry.metadata.userId,
  ai.telemetry.metadata.user_id, ai.settings.context.userId, traceloop.association.properties.user_id,
  traceloop.association.properties.userId, langsmith.metadata.user_id, langsmith.metadata.userId]

# What people and models wrote. It is stored exactly as sent, without a search for credentials.
# A group named after a *_ref attribute also sets that attribute to the artifact's URI.
content:
  gen_ai.input.messages_ref: [gen_ai.input.messages, gen_ai.prompt, gen_ai.prompt.*.content, llm.prompts.*.content,
    llm.input_messages.*.message.content, llm.input_messages.*.message.contents.*.message_content.text,
    llm.input_messages.*.message.contents.*.message_content.image.image.url, ai.prompt, ai.prompt.messages]
  gen_ai.output.messages_ref: [gen_ai.output.messages, gen_ai.completion, gen_ai.completion.*.content,
    gen_ai.completion.*.tool_calls.*.arguments, llm.completions.*.content, llm.output_messages.*.message.content,
    llm.output_messages.*.message.contents.*.message_content.text,
    llm.output_messages.*.message.tool_calls.*.tool_call.function.arguments, ai.response.text, ai.response.object,
    ai.response.toolCalls]
  gen_ai.system_instructions_ref: [gen_ai.system_instructions]
  gen_ai.tool.definitions_ref: [gen_ai.tool.definitions, llm.tools.*.tool.json_schema,
    llm.request.functions.*.description, llm.request.functions.*.parameters, llm.request.functions.*.input_schema,
    ai.prompt.tools]
  other: [content, tool_calls, gen_ai.tool.call.arguments, gen_ai.tool.call.result, gen_ai.retrieval.documents,
    gen_ai.retrieval.query.text, gen_ai.prompt.*.tool_calls.*.arguments, input.value, output.value, llm.prompts,
    llm.token, llm.prompts.*.prompt.text, llm.choices.*.completion.text, llm.prompt_template.template,
    llm.prompt_template.variables, llm.input_messages.*.message.tool_calls.*.tool_call.function.arguments,
    embedding.embeddings.*.embedding.text, embedding.embeddings.*.embedding.vector,
    retrieval.documents.*.document.content, reranker.query, reranker.input_documents.*.document.content,
    reranker.output_documents.*.document.content, traceloop.entity.input, traceloop.entity.output,
    db.query.result.document, ai.toolCall.args, ai.toolCall.result, ai.response.reasoning, ai.value, ai.values,
    ai.embedding, ai.embeddings, ai.documents, ai.request.text, langfuse.observation.input, langfuse.observation.output,
    langfuse.trace.input, langfuse.trace.output, pydantic_ai.all_messages, all_messages_events, events, final_result,
    tool_arguments, tool_response]

# Vaulted like any other key, but on purpose, so not counted as unknown.
vault: [exception.message, exception.stacktrace, error.message, url.full, url.path, url.query, http.url, http.target,
  user_agent.original, http.user_agent, client.address, http.client_ip, network.peer.address, net.peer.ip, db.statement,
  db.query.text, db.user, user.name, user.full_name, enduser.pseudo.id, llm.user, gen_ai.user, gen_ai.request.user,
  process.command, process.command_args, process.command_line, process.executable.path, process.owner,
  process.runtime.description, code.filepath, code.file.path, gen_ai.request.stop_sequences, gen_ai.agent.description,
  gen_ai.tool.description, tool.description, tool.parameters, metadata, tag.tags,
  retrieval.documents.*.document.metadata, ai.prompt.toolChoice, ai.response.providerMetadata,
  ai.request.headers.user-agent, langfuse.trace.tags, langfuse.observation.status_message, langsmith.span.tags,
  logfire.msg, logfire.msg_template, logfire.json_schema]

# Neither forwarded nor stored. Unlisted keys that are named like a credential are dropped too.
drop: [llm.headers, gen_ai.headers, langsmith.request.headers, db.connection_string]

# A span's name is forwarded if all but one of its words are here (or their plurals), or are values that it keeps.
operation_words: [a, action, add, agent, aggregate, analysis, analyze, and, answer, anthropic, api, apply, assistant,
  async, attempt, audio, auth, authenticate, authorize, azure, batch, bedrock, begin, build, by, cache, calculate, call,
  callback, chain, chat, check, checkpoint, child, chunk, classify, claude, cleanup, client, close, code, command,
  commit, complete, completion, compute, config, connect, connection, consume, content, context, conversation, convert,
  count, create, created, creation, crew, data, database, db, decode, delete, deliver, detect, dispatch, dns, doc,
  document, download, draft, drop, edge, embed, embedding, embedder, encode, end, engine, error, eval, evaluate,
  evaluation, event, exec, execute, execute_tool, execution, executor, export, extract, fetch, file, filter, final,
  find, finish, first, flow, flush, for, format, from, function, gemini, generate, generate_content, generation, get,
  google, graph, graphql, grpc, guard, guardrail, handle, handler, handoff, head, health, history, hook, http, image,
  import, in, index, inference, ingest, init, initialize, input, insert, intent, internal, into, invocation, invoke,
  invoke_agent, invoke_workflow, create_agent, item, iteration, job, judge, list, llm, load, log, lookup, loop, main,
  mcp, memory, merge, message, middleware, model, node, notify, of, "on", open, openai, operation, options,
  orchestrator, order, output, page, parent, parse, parser, patch, persist, pipeline, plan, planner, poll, post,
  predict, prepare, process, processing, produce, prompt, publish, put, query, queue, rag, rank, read, reasoning,
  receive, record, refresh, remove, render, reply, request, rerank, reranker, research, resolve, resource, response,
  result, retrieval, retrieve, retriever, retry, review, rewrite, rollback, root, route, router, rpc, run, runner,
  running, save, scan, schedule, score, search, select, send, server, service, session, set, settle, setup, span,
  speech, sql, stage, start, state, step, store, stream, streaming, structured, submit, summarise, summarize, summary,
  support, sync, synthesize, task, tcp, template, test, text, text_completion, ticket, tls, to, token, tool, tools/call,
  trace, transaction, transcribe, transcription, transform, translate, turn, update, upload, upsert, user, validate,
  validation, vector, verify, wait, web, webhook, websocket, with, worker, workflow, write]

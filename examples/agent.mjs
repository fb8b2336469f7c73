// An agent that vaults its prompts and responses, checkpoints each step, and resumes after a crash.
// It needs STRONGROOM_URL, and as STRONGROOM_TOKEN a key with the roles writer and resumer.
//
//   node examples/agent.mjs run_1 --crash-after lookup    # dies in the middle
//   node examples/agent.mjs run_1                         # goes on from there, and seals the manifest
import { parseArgs } from "node:util";
import { Strongroom } from "strongroom/sdk";

const { positionals, values } = parseArgs({ allowPositionals: true, options: { "crash-after": { type: "string" } } });

const STEPS = {
  classify: "What is the customer asking about?",
  lookup: "Which contract terms apply?",
  answer: "Write the reply.",
};

async function mockModel(messages) {
  const words = messages.flatMap(({ content }) => content.split(" ")).length;
  return { content: `A considered reply to "${messages.at(-1).content}"`, input_tokens: words, output_tokens: 9 };
}

const vault = new Strongroom();
const run = vault.run(positionals[0] ?? `run_${Date.now()}`, {
  subjects: ["user-1234"],
  versions: { agent: "support-1.4.0", prompt: "renewal-v7", model: "mock-1", tools: { contracts: "2.1" } },
});

const state = (await run.resume()) ?? {
  done: [],
  messages: [{ role: "user", content: "When does my contract renew?" }],
  usage: { input_tokens: 0, output_tokens: 0 },
};
if (state.done.length > 0) console.log(`resumed after ${state.done.at(-1)}`);

for (const [step, instruction] of Object.entries(STEPS)) {
  if (state.done.includes(step)) continue;
  state.messages.push({ role: "user", content: instruction });

  // The prompt is copied at this call, and is stored while the model works.
  const [prompt, reply] = await Promise.all([
    run.put(state.messages, { kind: "prompt" }),
    run.stage(step, () => mockModel(state.messages)),
  ]);
  const response = await run.put(reply.content, { kind: "response", derived_from: [prompt.artifact_id] });

  state.messages.push({ role: "assistant", content: reply.content });
  state.usage.input_tokens += reply.input_tokens;
  state.usage.output_tokens += reply.output_tokens;
  state.done.push(step);
  await run.checkpoint(state);
  console.log(`${step}: ${prompt.uri} -> ${response.uri}`);

  if (values["crash-after"] === step) process.kill(process.pid, "SIGKILL");
}

const manifest = await run.seal({ usage: state.usage, final_state: state });
console.log(`sealed ${manifest.run_id}: ${manifest.artifacts.length} artifacts, ${manifest.hash}`);

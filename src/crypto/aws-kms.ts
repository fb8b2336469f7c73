import type { KMS } from "@aws-sdk/client-kms";
import { StrongroomError } from "../contract/errors.ts";
import { PROVIDER_TIMEOUT_MS, type RootKey } from "./root-key.ts";

export interface AwsKmsOptions {
  /** A key's id or ARN, or an alias's name or ARN. */
  keyId: string;
  /** Defaults to the region in the ARN. This and what follows otherwise come from the SDK's usual sources. */
  region?: string;
  endpoint?: string;
  credentials?: { accessKeyId: string; secretAccessKey: string };
}

/** What the SDK adds to an error that the service answered with. */
type SdkError = Error & { $metadata?: { httpStatusCode?: number } };

/** A symmetric key in AWS KMS. The SDK is an optional dependency, loaded at the first call. */
export function awsKmsRootKey({ keyId, region, endpoint, credentials }: AwsKmsOptions): RootKey {
  const name = `aws-kms:${keyId}`;

  async function call(operation: string, send: (kms: KMS) => Promise<Uint8Array | undefined>): Promise<Buffer> {
    const sdk = await import("@aws-sdk/client-kms").catch((cause: unknown) => {
      const message = `The root key ${name} needs the AWS SDK. Install it with \`npm install @aws-sdk/client-kms\`.`;
      throw new StrongroomError("misconfigured", message, {}, { cause });
    });
    const kms = new sdk.KMS({
      region: region ?? /^arn:[^:]+:kms:([^:]+):/.exec(keyId)?.[1],
      endpoint,
      credentials,
      requestHandler: { requestTimeout: PROVIDER_TIMEOUT_MS, throwOnRequestTimeout: true },
    });
    try {
      return Buffer.from((await send(kms)) ?? []);
    } catch (cause) {
      const error = cause as SdkError;
      const said = `${error.name}: ${error.message}`;
      throw isPassing(error)
        ? new StrongroomError("unavailable", `The root key ${name} cannot be reached (${said}).`, {}, { cause })
        : new StrongroomError(
            "misconfigured",
            `The root key ${name} refused to ${operation} (${said}).`,
            {},
            { cause },
          );
    } finally {
      kms.destroy();
    }
  }

  // Naming the key when decrypting too keeps KMS from using whichever key the ciphertext names.
  const common = (context: string): { KeyId: string; EncryptionContext: Record<string, string> } => ({
    KeyId: keyId,
    EncryptionContext: { strongroom: context },
  });
  return {
    name,
    wrap: (secret, context) =>
      call("encrypt", async (kms) => (await kms.encrypt({ ...common(context), Plaintext: secret })).CiphertextBlob),
    unwrap: (wrapped, context) =>
      call("decrypt", async (kms) => {
        const { KeyId: used, Plaintext } = await kms.decrypt({ ...common(context), CiphertextBlob: wrapped });
        // Some compatible services ignore the key that was named. An old key would then pass for the new one.
        if (!keyId.includes("alias/") && !used?.endsWith(keyId)) throw new Error(`it was wrapped by ${used}`);
        return Plaintext;
      }),
  };
}

/** A failed socket, a timeout, throttling or a fault of the service. The rest needs an operator. */
function isPassing(error: SdkError): boolean {
  const status = error.$metadata?.httpStatusCode;
  if (status === undefined) return "code" in error || error.name === "TimeoutError";
  return status >= 500 || error.name === "ThrottlingException";
}

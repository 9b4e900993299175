// Why a connection failed. Deno's and Node's TLS and socket errors share no codes, so only their text tells.

const PATTERNS = {
  refused: /refused/i,
  unresolved: /dns error|ENOTFOUND|EAI_AGAIN/i,
  untrusted: /UnknownIssuer|BadSignature|self.signed|unable to (verify|get)/i,
  otherName: /not valid for name|NotValidForName|altnames/i,
  expired: /certificate (has )?expired/i,
  notTls: /corrupt message|wrong version/i,
};

type ConnectFault = keyof typeof PATTERNS;

const CAUSES: Record<ConnectFault, string> = {
  refused: "the connection was refused",
  unresolved: "its name does not resolve",
  untrusted: "its certificate is not signed by a trusted authority",
  otherName: "its certificate is for another name",
  expired: "its certificate has expired",
  notTls: "it does not speak TLS",
};

/** The cause and its fix, if the error's message is that of a known fault. Then no request has been sent. */
export function explainConnectFault(message: string, fixes: Record<ConnectFault, string>): string | undefined {
  const fault = (Object.keys(PATTERNS) as ConnectFault[]).find((each) => PATTERNS[each].test(message));
  return fault && `${CAUSES[fault]}; ${fixes[fault]}`;
}

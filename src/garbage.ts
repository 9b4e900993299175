/** Runs a full collection, where V8's --expose-gc allows it. That blocks the event loop, so call it rarely. */
export function collectGarbage(): void {
  (globalThis as { gc?: () => void }).gc?.();
}

package onnxbake;

import java.lang.ref.WeakReference;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/**
 * The call chains of a bundle that are not yet freed. It frees those whose stream or conversation
 * was dropped without being closed, as a stream usually is after {@code findFirst}.
 *
 * <p>Only the garbage collector can tell that an owner was dropped. It does not see native memory,
 * so gigabytes of states could pile up before it runs. This class therefore asks for a collection
 * when the states pass a limit, as the JDK does for direct buffers.
 *
 * <p>ONNX Runtime keeps freed memory for its later calls, so there is no use in freeing it while
 * the bundle is idle. The work is done when a chain is added, and needs no thread.
 */
final class OpenChains {
  private final Map<CallChain, WeakReference<Object>> owners = new ConcurrentHashMap<>();

  /** It stays above twice the states that are in use, so that those cause few collections. */
  private long limitBytes;

  OpenChains(long firstLimitBytes) {
    this.limitBytes = firstLimitBytes;
  }

  synchronized void add(CallChain chain, Object owner) {
    freeDropped();
    if (stateBytes() > limitBytes) {
      Runtime.getRuntime().gc(); // Android may put off a System.gc().
      freeDropped();
      limitBytes = Math.max(limitBytes, 2 * stateBytes());
    }
    owners.put(chain, new WeakReference<>(owner));
  }

  void remove(CallChain chain) {
    owners.remove(chain);
  }

  void freeAll() {
    owners.keySet().forEach(CallChain::free);
  }

  long stateBytes() {
    return owners.keySet().stream().mapToLong(CallChain::stateBytes).sum();
  }

  private void freeDropped() {
    owners.forEach(
        (chain, owner) -> {
          if (owner.get() == null) {
            chain.free();
          }
        });
  }
}

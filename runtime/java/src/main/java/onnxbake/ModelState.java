package onnxbake;

import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtSession;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * The state that one call returned, in native memory. No call changes it, so any number of calls
 * may start from it at once. It is freed when the last of its holders has released it.
 */
final class ModelState {
  /** The tensors, by the inputs that take them. */
  final Map<String, OnnxTensor> feeds = new HashMap<>();

  final long bytes;

  private final OrtSession.Result outputs;
  private final AtomicInteger holders = new AtomicInteger(1);

  /** Takes over the {@code outputs}. {@code inputs} names the input for each that is a state. */
  ModelState(OrtSession.Result outputs, Map<String, String> inputs) {
    this.outputs = outputs;
    long total = 0;
    for (Map.Entry<String, String> names : inputs.entrySet()) {
      OnnxTensor tensor = (OnnxTensor) outputs.get(names.getKey()).get();
      feeds.put(names.getValue(), tensor);
      total += tensor.getInfo().getNumElements() * tensor.getInfo().type.size;
    }
    this.bytes = total;
  }

  /** Adds a holder. Only one who holds the state already may call this. */
  ModelState retain() {
    holders.incrementAndGet();
    return this;
  }

  void release() {
    if (holders.decrementAndGet() == 0) {
      outputs.close();
    }
  }
}

package onnxbake;

import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import java.util.HashMap;
import java.util.Map;

/**
 * A series of calls, each of which gets the state that the one before it returned. A stream has one
 * chain, and a conversation has one for all its turns.
 *
 * <p>Between calls it holds native tensors: the state, and the parameters of the current request. A
 * call holds the chain's monitor, so no thread can free tensors that ONNX Runtime is reading.
 */
final class CallChain {
  private final Session session;
  private final Inputs parameters = new Inputs();
  private final Map<String, OnnxTensor> state = new HashMap<>();
  private Map<String, Object> parameterValues;
  private OrtSession.Result lastOutputs;
  private boolean isFreed;
  private volatile long stateBytes;

  private CallChain(Session session) {
    this.session = session;
  }

  /** Returns a chain with no state. It will be freed if {@code owner} is garbage collected. */
  static CallChain open(Session session, Object owner) {
    return session.whileOpen(
        () -> {
          CallChain chain = new CallChain(session);
          session.chains.add(chain, owner);
          return chain;
        });
  }

  /**
   * Runs one call with the request's parameters and with {@code values}, and returns what is new in
   * it. If the call fails, the chain keeps the state that it had. The session must be held open.
   */
  synchronized Result call(Request request, Map<String, Object> values) {
    request.checkNotCancelled();
    if (isFreed) {
      throw new CancelledException("the answer was cancelled, because its state was freed");
    }
    try (Inputs own = new Inputs()) {
      Map<String, OnnxTensor> feeds = new HashMap<>(state);
      feeds.putAll(parameterTensors(request));
      feeds.putAll(own.fill(session.inputs, values).tensors);
      keep(session.runWithState(feeds, request.cancellation, request.dropped));
      return Result.read(new Outputs(lastOutputs, values)).get(0).get(0);
    } catch (OrtException error) {
      request.checkNotCancelled();
      throw session.failure(error);
    }
  }

  long stateBytes() {
    return stateBytes;
  }

  /** Waits for a running call, and frees the tensors. It may be called again. */
  synchronized void free() {
    isFreed = true;
    parameters.close();
    freeState();
    session.chains.remove(this);
  }

  private Map<String, OnnxTensor> parameterTensors(Request request) throws OrtException {
    if (parameterValues != request.parameters) {
      parameterValues = null; // A refused value leaves the tensors incomplete.
      parameters.close();
      parameters.fill(session.inputs, request.parameters);
      parameterValues = request.parameters;
    }
    return parameters.tensors;
  }

  private void keep(OrtSession.Result outputs) {
    freeState();
    lastOutputs = outputs;
    long bytes = 0;
    for (Map.Entry<String, String> names : session.stateInputs.entrySet()) {
      OnnxTensor tensor = (OnnxTensor) outputs.get(names.getKey()).get();
      state.put(names.getValue(), tensor);
      bytes += tensor.getInfo().getNumElements() * tensor.getInfo().type.size;
    }
    stateBytes = bytes;
  }

  private void freeState() {
    if (lastOutputs != null) {
      lastOutputs.close();
      lastOutputs = null;
    }
    state.clear();
    stateBytes = 0;
  }
}

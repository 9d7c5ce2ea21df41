package onnxbake;

import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import java.util.HashMap;
import java.util.Map;

/**
 * A series of calls, each of which gets the state that the one before it returned. A stream has one
 * chain, and a conversation has one for all its turns. The first call may start from a state of the
 * {@link PromptCache}.
 *
 * <p>Between calls it holds native tensors: the state, and the parameters of the current request. A
 * call holds the chain's monitor, so no thread can free tensors that ONNX Runtime is reading.
 */
final class CallChain {
  private final Session session;
  private final Inputs parameters = new Inputs();
  private Map<String, Object> parameterValues;
  private boolean isFreed;

  /** It is null before the first call. */
  private volatile ModelState state;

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
    if (request.cacheScope == null || !values.containsKey("text")) {
      return run(request, values);
    }
    String text = PromptCache.textOf(values, request.parameters);
    if (state == null) {
      hold(session.prompts.closest(request.cacheScope, text));
    }
    Result result = run(request, values);
    session.prompts.put(request.cacheScope, text, result.inputIds(), state);
    return result;
  }

  long stateBytes() {
    ModelState held = state;
    return held == null ? 0 : held.bytes;
  }

  /** Waits for a running call, and frees the tensors. It may be called again. */
  synchronized void free() {
    isFreed = true;
    parameters.close();
    hold(null);
    session.chains.remove(this);
  }

  private Result run(Request request, Map<String, Object> values) {
    try (Inputs own = new Inputs()) {
      Map<String, OnnxTensor> feeds = new HashMap<>(parameterTensors(request));
      feeds.putAll(own.fill(session.inputs, values).tensors);
      if (state != null) {
        feeds.putAll(state.feeds);
      }
      OrtSession.Result outputs =
          session.runWithState(feeds, request.cancellation, request.dropped);
      hold(new ModelState(outputs, session.stateInputs));
      return Result.read(new Outputs(outputs, values)).get(0).get(0);
    } catch (OrtException error) {
      request.checkNotCancelled();
      throw session.failure(error);
    }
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

  /** Replaces the chain's state with {@code next}, which may be null. */
  private void hold(ModelState next) {
    if (state != null) {
      state.release();
    }
    state = next;
  }
}

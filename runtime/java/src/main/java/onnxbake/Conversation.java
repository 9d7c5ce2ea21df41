package onnxbake;

import static java.util.Collections.singletonList;
import static java.util.Collections.unmodifiableList;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.Stream;

/**
 * A chat that keeps its messages. It needs a bundle baked with {@code --with messages}. If that
 * also has {@code --with stream}, a turn can be streamed, and reads only from the last answer on.
 *
 * <pre>{@code
 * try (Conversation talk = bundle.conversation("Answer briefly.")) {
 *   String answer = talk.send("What is the capital of France?");
 *   talk.stream("And of Spain?").forEach(System.out::print);
 * }
 * }</pre>
 *
 * <p>A turn adds its messages only when its answer has been read to the end. One that fails, is
 * cancelled, is abandoned or is {@link IncompleteAnswerException incomplete} leaves the messages as
 * they were.
 *
 * <p>Any thread may call any method, but there is one turn at a time. A new turn, {@link
 * #setMessages} or {@link #close} cancels a turn that is unfinished.
 */
public final class Conversation implements AutoCloseable {
  private final Session session;
  private final Signature signature;
  private final Arguments defaults;

  /**
   * Its state is only a cache, of which the graph reuses as much as fits the next prompt. So it is
   * not rolled back when a turn is cancelled or a message is edited.
   */
  private final CallChain chain;

  private List<Message> messages;
  private Result lastResult;
  private Cancellation currentTurn = new Cancellation();
  private boolean isClosed;

  Conversation(Session session, List<Message> messages, Arguments defaults) {
    this.session = session;
    this.signature = session.signature;
    signature.checkFeature("messages");
    signature.singleAnswerValues(defaults); // This refuses bad defaults before the first turn.
    this.defaults = defaults;
    this.messages = messages;
    this.chain = CallChain.open(session, this);
  }

  public String send(String text) {
    return send(text, new GenerateOptions());
  }

  /** Returns the answer to a user's message. The options override those of the conversation. */
  public String send(String text, GenerateOptions options) {
    Signature.refuseTools(options.arguments.over(defaults), "send", "respond");
    return respond(text, options).output();
  }

  public Result respond(String text) {
    return respond(text, new GenerateOptions());
  }

  /** Like {@link #send}, but returns the whole turn, with any calls of tools. */
  public Result respond(String text, GenerateOptions options) {
    return respond(fromUser(text), options);
  }

  public Result respond(List<Message> more) {
    return respond(more, new GenerateOptions());
  }

  /** Returns the turn that follows these new messages, such as the results of the last calls. */
  public Result respond(List<Message> more, GenerateOptions options) {
    Signature.refuseChunks(options.arguments);
    return newTurn(more, options, false).start().drain(piece -> {});
  }

  public Stream<String> stream(String text) {
    return stream(text, new GenerateOptions());
  }

  /** Returns the answer to a user's message as a lazy stream of pieces. */
  public Stream<String> stream(String text, GenerateOptions options) {
    Signature.refuseTools(options.arguments.over(defaults), "a Stream", "pieces");
    return pieces(text, options).stream();
  }

  /** Passes each piece of the answer to {@code onPiece}, and returns the whole answer. */
  public Result stream(String text, GenerateOptions options, Consumer<? super String> onPiece) {
    return pieces(text, options).drain(onPiece);
  }

  /** Begins the answer to a user's message, as {@link Bundle#pieces(String, GenerateOptions)}. */
  public Pieces pieces(String text, GenerateOptions options) {
    return pieces(fromUser(text), options);
  }

  /** Begins the turn that follows these new messages, such as the results of the last calls. */
  public Pieces pieces(List<Message> more, GenerateOptions options) {
    return newTurn(more, options, true).start();
  }

  /** Returns the messages so far. The list cannot be changed, and later turns do not change it. */
  public synchronized List<Message> messages() {
    return unmodifiableList(messages);
  }

  /** Replaces the messages. The next turn reads them from the first token that differs. */
  public synchronized void setMessages(List<Message> messages) {
    checkOpen();
    this.messages = Signature.checkedCopy("messages", messages);
    currentTurn.cancel();
  }

  /** Returns the details of the last finished turn's answer, or null if there has been none. */
  public synchronized Result lastResult() {
    return lastResult;
  }

  /** Cancels an unfinished turn, and frees the cache. The messages can still be read. */
  @Override
  public void close() {
    synchronized (this) {
      isClosed = true;
      currentTurn.cancel();
    }
    chain.free();
  }

  private synchronized Pieces newTurn(
      List<Message> more, GenerateOptions options, boolean isStream) {
    checkOpen();
    List<Message> asked = followedBy(messages, Signature.checkedCopy("messages", more));
    Arguments arguments = options.arguments.over(defaults);
    Request request = new Request(signature, signature.prompt(asked), arguments, isStream);
    currentTurn.cancel();
    currentTurn = request.dropped;
    return new Pieces(session, request, chain, answer -> commit(request, asked, answer));
  }

  private synchronized void commit(Request request, List<Message> asked, Result answer) {
    request.checkNotCancelled();
    messages = followedBy(asked, singletonList(answer.message()));
    lastResult = answer;
  }

  private void checkOpen() {
    if (isClosed) {
      throw new BundleException("this conversation is closed: start another");
    }
  }

  private static List<Message> fromUser(String text) {
    Inputs.check("text", text);
    return singletonList(Message.user(text));
  }

  private static List<Message> followedBy(List<Message> messages, List<Message> more) {
    List<Message> longer = new ArrayList<>(messages);
    longer.addAll(more);
    return longer;
  }
}

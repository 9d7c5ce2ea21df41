package onnxbake;

import static java.util.Collections.emptyMap;
import static java.util.Collections.singletonList;
import static java.util.Spliterator.NONNULL;
import static java.util.Spliterator.ORDERED;
import static java.util.Spliterators.spliteratorUnknownSize;

import java.util.HashMap;
import java.util.Iterator;
import java.util.Map;
import java.util.NoSuchElementException;
import java.util.Optional;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.stream.Stream;
import java.util.stream.StreamSupport;

/**
 * An answer that is generated as it is read. No piece is empty or ends inside a character, and the
 * pieces joined are the text that {@link Bundle#generate} gives.
 *
 * <pre>{@code
 * try (Pieces pieces = bundle.pieces("Tell me a story.", options)) {
 *   pieces.forEachRemaining(System.out::print);
 *   boolean isCutOff = pieces.result().finishReason() == Result.FinishReason.LENGTH;
 * }
 * }</pre>
 *
 * <p>One thread at a time may read it, and any thread may close it. Its native memory is freed when
 * it ends, fails or is closed. If it is only dropped, a later stream frees that memory.
 */
public final class Pieces implements Iterator<String>, AutoCloseable {
  private final Session session;
  private final Request request;
  private final CallChain chain;
  private final boolean ownsChain;
  private final Consumer<Result> onEnd;

  private long pacedTokens = Pace.FIRST_TOKENS;
  private String unread = "";
  private int readReasoning;

  /** All that has been generated, whether or not it has been read. */
  private Result soFar;

  /** It is null until the last piece has been read. */
  private volatile Result result;

  /** It is kept, so that an incomplete answer never looks as if it had ended well. */
  private IncompleteAnswerException incomplete;

  /** Creates an answer that has a chain of its own. */
  Pieces(Session session, Request request) {
    this.session = session;
    this.request = request;
    this.chain = CallChain.open(session, this);
    this.ownsChain = true;
    this.onEnd = whole -> {};
  }

  /** Creates a conversation's answer. {@code onEnd} is called once all of it has been read. */
  Pieces(Session session, Request request, CallChain chain, Consumer<Result> onEnd) {
    this.session = session;
    this.request = request;
    this.chain = chain;
    this.ownsChain = false;
    this.onEnd = onEnd;
  }

  /** Makes the first call, in which the graph checks the prompt and the parameters. */
  Pieces start() {
    closingOnFailure(() -> take(session.whileOpen(() -> call(request.prompt))));
    if (soFar.truncated()) {
      Truncation.warnOf("the prompt");
    }
    return this;
  }

  /**
   * Generates until there is a piece, or until the answer ends.
   *
   * @throws CancelledException if the answer was cancelled or closed before its end
   * @throws IncompleteAnswerException after the last piece, if the answer was ended before it met
   *     its choices or grammar, or in a call of a tool
   */
  @Override
  public boolean hasNext() {
    if (result == null) {
      closingOnFailure(this::advance);
    }
    if (incomplete != null) {
      throw incomplete;
    }
    return result == null;
  }

  @Override
  public String next() {
    if (!hasNext()) {
      throw new NoSuchElementException("the answer has ended");
    }
    String piece = unread;
    unread = "";
    return piece;
  }

  /**
   * Generates until there is more {@link Result#reasoning reasoning}, and returns what is new. It
   * is empty once the reasoning has ended. To see the reasoning as it comes, read it all before the
   * first piece.
   *
   * @throws CancelledException if the answer was cancelled or closed before its end
   */
  public Optional<String> nextReasoning() {
    if (result == null) {
      closingOnFailure(
          () ->
              generateWhile(
                  () -> soFar.output().isEmpty() && soFar.reasoning().length() == readReasoning));
    }
    String piece = soFar.reasoning().substring(readReasoning);
    readReasoning += piece.length();
    return piece.isEmpty() ? Optional.empty() : Optional.of(piece);
  }

  /** Passes each remaining piece to {@code onPiece}. If that throws, the answer is closed. */
  @Override
  public void forEachRemaining(Consumer<? super String> onPiece) {
    closingOnFailure(() -> Iterator.super.forEachRemaining(onPiece));
  }

  /** Returns the remaining pieces as a lazy stream. Closing that stream closes this object. */
  public Stream<String> stream() {
    return StreamSupport.stream(spliteratorUnknownSize(this, ORDERED | NONNULL), false)
        .onClose(this::close);
  }

  /**
   * Returns the whole answer, with its ids, its calls of tools and the reason why it ended.
   *
   * @throws IllegalStateException if the pieces have not been read to their end
   */
  public Result result() {
    if (result == null) {
      throw new IllegalStateException("the answer has not ended: read all its pieces first");
    }
    return result;
  }

  /** Cancels the rest of the answer, and frees its memory. It may be called again. */
  @Override
  public void close() {
    request.dropped.cancel();
    freeOwnChain();
  }

  /** Passes each piece to {@code onPiece}, and returns the whole answer. */
  Result drain(Consumer<? super String> onPiece) {
    forEachRemaining(onPiece);
    return result;
  }

  private void advance() {
    generateWhile(() -> unread.isEmpty());
    if (unread.isEmpty()) {
      end();
    }
  }

  private void generateWhile(BooleanSupplier wantsMore) {
    request.checkNotCancelled();
    while (wantsMore.getAsBoolean() && soFar.isPaused()) {
      take(session.whileStillOpen(() -> call(emptyMap())));
    }
  }

  private void end() {
    try {
      Completeness.check(session.metadata, request.parameters, singletonList(singletonList(soFar)));
      onEnd.accept(soFar);
    } catch (IncompleteAnswerException error) {
      incomplete = error;
    }
    result = soFar;
  }

  private Result call(Map<String, Object> prompt) {
    Map<String, Object> values = new HashMap<>(prompt);
    if (request.isPaced) {
      values.put(Signature.CHUNK_TOKENS, new long[] {pacedTokens});
    }
    long start = System.nanoTime();
    Result part = chain.call(request, values);
    long nanos = System.nanoTime() - start;
    pacedTokens = Pace.nextTokens(part.outputIds().length, part.inputIds().length, nanos);
    return part;
  }

  private void take(Result part) {
    soFar = soFar == null ? part : soFar.followedBy(part);
    unread = part.output();
    if (!part.isPaused()) {
      freeOwnChain();
    }
  }

  private void freeOwnChain() {
    if (ownsChain) {
      chain.free();
    }
  }

  private void closingOnFailure(Runnable step) {
    try {
      step.run();
    } catch (Throwable failure) { // A callback in Kotlin may throw a checked exception.
      close();
      throw failure;
    }
  }
}

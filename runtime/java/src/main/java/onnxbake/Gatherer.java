package onnxbake;

import static java.util.Collections.singletonList;
import static java.util.stream.Collectors.toList;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Semaphore;
import java.util.function.Function;

/**
 * Gathers concurrent calls into batches. It has no thread and no timer, so it never delays a call
 * that is alone.
 *
 * <p>Calls that differ only in their texts form a queue. The thread of the first runs it, together
 * with as many of the others as fit. Calls that arrive meanwhile wait, and make up the next batch.
 */
final class Gatherer {
  private static final class Ticket {
    final Rows rows;

    /** It is released when this call is to lead a batch, or when its batch has ended. */
    final Semaphore turn = new Semaphore(0);

    boolean isLeader;

    /** It stays null if the batch failed. */
    List<?> results;

    Ticket(Rows rows) {
      this.rows = rows;
    }
  }

  private final int mostRows;

  /** If a batch has one seed, equal texts in it get equal samples. Separate calls must not. */
  private final boolean hasOneSeed;

  /** No queue is empty. A call stays in its queue until its batch has ended. */
  private final List<List<Ticket>> queues = new ArrayList<>();

  Gatherer(int mostRows, boolean hasOneSeed) {
    this.mostRows = mostRows;
    this.hasOneSeed = hasOneSeed;
  }

  /** Whether a call with so many rows may run together with others. */
  boolean gathers(int count, Arguments arguments) {
    return count > 0 && count < mostRows && !arguments.isCancellable();
  }

  /**
   * Returns one result for each of the rows. {@code runner} may be given the rows of several calls.
   * If that fails, each call is repeated alone, so that an error reaches only the call that caused
   * it.
   */
  @SuppressWarnings("unchecked") // Calls of one bundle have one task, and so one type of result.
  <T> List<T> run(Rows rows, Function<Rows, List<T>> runner) {
    if (!gathers(rows.count(), rows.arguments)) {
      return runner.apply(rows);
    }
    Ticket ticket = new Ticket(rows);
    List<Ticket> queue = join(ticket);
    ticket.turn.acquireUninterruptibly(); // As with any call, an interrupt does not end it.
    if (ticket.isLeader) {
      lead(queue, runner);
    }
    return ticket.results != null ? (List<T>) ticket.results : runner.apply(rows);
  }

  private <T> void lead(List<Ticket> queue, Function<Rows, List<T>> runner) {
    List<Ticket> batch = nextBatch(queue);
    try {
      List<T> results =
          runner.apply(Rows.joined(batch.stream().map(it -> it.rows).collect(toList())));
      int start = 0;
      for (Ticket ticket : batch) {
        ticket.results = new ArrayList<>(results.subList(start, start + ticket.rows.count()));
        start += ticket.rows.count();
      }
    } catch (OnnxbakeException error) {
      if (batch.size() == 1) {
        throw error;
      }
    } finally {
      leave(queue, batch);
    }
  }

  private synchronized List<Ticket> join(Ticket ticket) {
    for (List<Ticket> queue : queues) {
      if (queue.get(0).rows.isLike(ticket.rows)) {
        queue.add(ticket);
        return queue;
      }
    }
    List<Ticket> queue = new ArrayList<>(singletonList(ticket));
    queues.add(queue);
    promote(ticket);
    return queue;
  }

  /** The batch always has the queue's first call, so no call waits for ever. */
  private synchronized List<Ticket> nextBatch(List<Ticket> queue) {
    List<Ticket> batch = new ArrayList<>();
    List<String> texts = new ArrayList<>();
    for (Ticket ticket : queue) {
      List<String> more = ticket.rows.firstColumn();
      boolean sharesSamples = hasOneSeed && !Collections.disjoint(texts, more);
      if (texts.size() + more.size() <= mostRows && !sharesSamples) {
        batch.add(ticket);
        texts.addAll(more);
      }
    }
    return batch;
  }

  private synchronized void leave(List<Ticket> queue, List<Ticket> batch) {
    queue.removeAll(batch);
    batch.forEach(ticket -> ticket.turn.release());
    if (queue.isEmpty()) {
      queues.removeIf(List::isEmpty);
    } else {
      promote(queue.get(0));
    }
  }

  private static void promote(Ticket ticket) {
    ticket.isLeader = true;
    ticket.turn.release();
  }
}

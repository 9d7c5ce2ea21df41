package onnxbake;

import static java.util.concurrent.TimeUnit.MINUTES;
import static org.junit.jupiter.api.Assertions.assertNotNull;

import example.chat.Screen;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.function.Consumer;

/** Takes the activity's place, and keeps what the example shows. */
final class Screens implements Consumer<Screen> {
  static final String WRITING = "Writing…";

  private final BlockingQueue<Screen> shown = new LinkedBlockingQueue<>();

  @Override
  public void accept(Screen screen) {
    shown.add(screen);
  }

  Screen next() throws InterruptedException {
    Screen screen = shown.poll(20, MINUTES);
    assertNotNull(screen, "the example shows nothing more");
    return screen;
  }

  /** Returns the screens of one step, up to the first whose status is not one of progress. */
  List<Screen> ofStep() throws InterruptedException {
    List<Screen> screens = new ArrayList<>();
    do {
      screens.add(next());
    } while (screens.get(screens.size() - 1).getStatus().endsWith("…"));
    return screens;
  }

  Screen afterStep() throws InterruptedException {
    List<Screen> screens = ofStep();
    return screens.get(screens.size() - 1);
  }
}

package onnxbake;

import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import ai.onnxruntime.OrtSession.SessionOptions;
import java.io.Closeable;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.net.URISyntaxException;
import java.net.URL;
import java.util.ArrayList;
import java.util.List;
import java.util.logging.Level;
import java.util.logging.Logger;

/** Makes one {@link Session}, and holds what must live as long as that does. */
final class Loader implements AutoCloseable {
  private static final String DATA_FOLDER = "session.model_external_initializers_file_folder_path";

  /** What errors call the bundle. */
  private final String name;

  private final List<Closeable> held = new ArrayList<>();

  /** It is null unless the session maps a file that others can write to. */
  private WriteGuard guard;

  private Loader(String name) {
    this.name = name;
  }

  static Session open(String path, OpenOptions options) {
    Loader loader = new Loader(path);
    return loader.finish(options, () -> loader.load(existing(path), options, true));
  }

  /** The options are the caller's and may not be changed, so the weights cannot be mapped. */
  static Session open(String path, SessionOptions options) {
    Loader loader = new Loader(path);
    return loader.finish(new OpenOptions(), () -> loader.byPath(existing(path), options));
  }

  static Session open(InputStream stream, String name, OpenOptions options) {
    Loader loader = new Loader(name);
    return loader.finish(options, () -> loader.loadCopy(stream, options));
  }

  static Session openResource(String name, OpenOptions options) {
    URL url = resource(name.startsWith("/") ? name.substring(1) : name);
    try {
      if (url.getProtocol().equals("file")) {
        return open(new File(url.toURI()).getPath(), options);
      }
      try (InputStream stream = url.openStream()) {
        return open(stream, "the resource " + name, options);
      }
    } catch (IOException | URISyntaxException error) {
      throw new BundleException("cannot read " + url + ": " + error.getMessage(), error);
    }
  }

  /** Throws if the mapped weights are no longer those that were loaded. */
  void checkUnchanged() {
    if (guard != null) {
      guard.check();
    }
  }

  @Override
  public void close() {
    for (Closeable each : held) {
      try {
        each.close();
      } catch (IOException error) {
        Logger.getLogger("onnxbake").log(Level.WARNING, "cannot clean up after " + name, error);
      }
    }
  }

  private interface Loading {
    OrtSession load() throws IOException, OrtException;
  }

  /** Returns the session. If that fails, nothing stays open, and the error is one of ours. */
  private Session finish(OpenOptions options, Loading loading) {
    boolean isOpen = false;
    try {
      OrtSession loaded = loading.load();
      held.add(0, () -> closeSession(loaded));
      Session session = new Session(name, loaded, this, options.gatheredTexts);
      isOpen = true;
      return session;
    } catch (IOException error) {
      String problem = "cannot read " + error.getMessage();
      throw new BundleException(problem + ": check its permissions", error);
    } catch (OrtException error) {
      throw Failures.ofOpening(name, error);
    } finally {
      if (!isOpen) {
        close();
      }
    }
  }

  private OrtSession loadCopy(InputStream stream, OpenOptions options)
      throws IOException, OrtException {
    TemporaryCopy copy = new TemporaryCopy(stream, name);
    held.add(copy);
    if (DataFile.isNeededBy(copy.file)) {
      throw new BundleException(
          name + " keeps its weights in a second file: open it by its path, with that beside it");
    }
    OrtSession session = load(copy.file, options, false);
    copy.deleteIfAllowed();
    return session;
  }

  private OrtSession load(File bundle, OpenOptions options, boolean isShared)
      throws IOException, OrtException {
    OrtEnvironment environment = OrtEnvironment.getEnvironment(); // It must precede the options.
    SessionOptions settings = new SessionOptions();
    held.add(settings::close); // They own any library of operators that the caller registers.
    options.applyTo(settings);
    File real = bundle.getCanonicalFile();
    boolean mayMap = options.weights != OpenOptions.Weights.COPIED && !DataFile.isNeededBy(bundle);
    byte[] model = mayMap ? MappedModel.referringTo(real) : null;
    if (model == null) {
      return byPath(bundle, settings);
    }
    if (isShared) {
      guard(real);
    }
    settings.addConfigEntry(DATA_FOLDER, real.getParent());
    return environment.createSession(model, settings);
  }

  /** ONNX Runtime copies the bundle's own file, but always maps a data file. */
  private OrtSession byPath(File bundle, SessionOptions settings) throws IOException, OrtException {
    File loaded = DataFile.besideItsData(bundle);
    if (DataFile.isNeededBy(loaded)) {
      guard(DataFile.of(loaded));
    }
    return OrtEnvironment.getEnvironment().createSession(loaded.getPath(), settings);
  }

  private void guard(File mapped) throws IOException {
    guard = new WriteGuard(mapped);
    held.add(guard);
  }

  private static void closeSession(OrtSession session) throws IOException {
    try {
      session.close();
    } catch (OrtException error) {
      throw new IOException(error);
    }
  }

  private static File existing(String path) {
    if (!new File(path).isFile()) {
      throw new BundleException(path + " is not a file: check the path, or " + Failures.BUILD);
    }
    return new File(path);
  }

  private static URL resource(String name) {
    ClassLoader context = Thread.currentThread().getContextClassLoader();
    URL url = context == null ? null : context.getResource(name);
    if (url == null) {
      url = Loader.class.getResource("/" + name);
    }
    if (url == null) {
      String cure = "put it under src/main/resources, and give its path from there";
      throw new BundleException(name + " is not on the classpath: " + cure);
    }
    return url;
  }
}

import com.pixelmed.dicom.AttributeList;
import com.pixelmed.validate.DicomInstanceValidator;
import com.pixelmed.validate.DicomSRValidator;

/** Runs PixelMed's validators on many files, paying for their slow start only once. */
public class Validate {
    public static void main(String[] paths) throws Exception {
        DicomSRValidator reports = new DicomSRValidator();
        DicomInstanceValidator others = new DicomInstanceValidator();
        for (String path : paths) {
            AttributeList attributes = new AttributeList();
            attributes.read(path);
            System.out.println("=== " + path);
            System.out.println(attributes.isSRDocument() ? reports.validate(attributes) : others.validate(attributes));
        }
    }
}
